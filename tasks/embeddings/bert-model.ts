// Fetches BERT's files, from Hugging Face or from a folder, so that the weights are in the later tasks' keys.
import { copyFileSync, createWriteStream, existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { InputError, type Task, type TaskContext } from "retweet-dag";

/** Each file that is needed, and where a model may keep it. */
const FILES = {
  "tokenizer.json": ["tokenizer.json"],
  "tokenizer_config.json": ["tokenizer_config.json"],
  "model.onnx": ["onnx/model.onnx", "model.onnx"],
};

const WAYS_OUT =
  "Use a copy of the model on this machine with --set bert.folder=PATH, or go without BERT: --set use.bert=false";

/** Returns whether the model has a file at `path`. */
type Fetch = (path: string, target: string) => Promise<boolean> | boolean;

function fromFolder(folder: string): Fetch {
  return (path, target) => {
    if (!existsSync(join(folder, path))) return false;
    copyFileSync(join(folder, path), target);
    return true;
  };
}

function fromHub(name: string, progress: TaskContext["progress"]): Fetch {
  if (!/^\w[\w.-]*(\/\w[\w.-]*)?$/.test(name)) {
    throw new InputError(`bert.name must be a Hugging Face name, OWNER/MODEL, but is "${name}".\n${WAYS_OUT}`);
  }
  const { HF_ENDPOINT, HF_TOKEN } = process.env;
  const hub = (HF_ENDPOINT || "https://huggingface.co").replace(/\/$/, "");
  const headers: Record<string, string> = HF_TOKEN ? { authorization: `Bearer ${HF_TOKEN}` } : {};
  return async (path, target) => {
    try {
      const response = await fetch(`${hub}/${name}/resolve/main/${path}`, { headers });
      if (response.status === 404) return false;
      if (!response.ok || !response.body) throw new Error(`status ${response.status}; check bert.name and HF_TOKEN`);
      const size = Number(response.headers.get("content-length"));
      const file = createWriteStream(target);
      file.on("drain", () => progress(file.bytesWritten, Math.max(size, file.bytesWritten), path));
      await pipeline(response.body, file);
      return true;
    } catch (error) {
      const { message } = ((error as Error).cause ?? error) as Error;
      throw new InputError(`Could not download ${path} of ${name} from ${hub}: ${message || error}.\n${WAYS_OUT}`);
    }
  };
}

const task: Task<{ folder?: string }, string, { name: string }> = async ({ inputs, outputs, args, progress }) => {
  const fetchFile = inputs.folder ? fromFolder(inputs.folder) : fromHub(args.name, progress);
  mkdirSync(outputs, { recursive: true });
  for (const [file, paths] of Object.entries(FILES)) {
    let found = false;
    for (const path of paths) found ||= await fetchFile(path, join(outputs, file));
    if (found) continue;
    const setting = inputs.folder ? `bert.folder, ${inputs.folder},` : `bert.name, ${args.name},`;
    throw new InputError(`${setting} has no ${paths.join(" or ")}. It must be a model exported to ONNX.\n${WAYS_OUT}`);
  }
};
export default task;
