// What is known of the training data, and needed to read more of its kind.
import { createHash } from "node:crypto";
import type { Matrix } from "retweet-dag/ml/matrix";

export interface Settings {
  label: string | number | null;
  threshold: number | null;
  positive: string | number | boolean | null;
  id: string | number | null;
  ignore: (string | number)[] | string | number;
  sequence: boolean;
  circular: boolean;
}

/** The columns of a single table, by name. Those of a file without a header are named "1", "2"… */
export interface Layout {
  columns: string[];
  label: string;
  id?: string;
}

export interface About {
  settings: Settings;
  /** Absent for the Dcard tables. */
  layout?: Layout;
  features: string[];
  generated: boolean;
  /** Of the training features, so that they are never scored as if they were new. */
  digest: string;
}

export const digestOf = ({ values }: Matrix) => createHash("sha256").update(values).digest("hex");

/** The generator leaves this file in its folder. */
export const GENERATED_MARK = "GENERATED.txt";

export const noteOn = ({ generated }: { generated: boolean }) => (generated ? "generated data" : undefined);
