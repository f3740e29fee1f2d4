// The largest tree count of the grid.
import type { Task } from "retweet-dag";
import { refuse, treeCount } from "./settings.ts";
import { save } from "./store.ts";

const longest: Task<never, { trees: string }, { trees: unknown }> = ({ outputs, args }) => {
  const counts = [args.trees].flat().map((count) => treeCount("grid.trees", count));
  if (counts.length === 0) refuse("grid.trees", "a list of tree counts", args.trees);
  save(outputs.trees, Math.max(...counts));
};

export default longest;
