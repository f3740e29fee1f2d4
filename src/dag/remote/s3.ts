// A remote in an S3 bucket. The build bundles this file with the AWS SDK; see scripts/build-s3.ts.
import type { IncomingMessage } from "node:http";
import { addAbortSignal, Readable } from "node:stream";
import {
  AbortMultipartUploadCommand,
  GetObjectCommand,
  HeadObjectCommand,
  S3Client,
  type S3ServiceException,
} from "@aws-sdk/client-s3";
import { Upload } from "@aws-sdk/lib-storage";
import type { Remote } from "./remote.ts";

const PART_BYTES = 8 << 20;
const PARTS_AT_ONCE = 4;
/** S3's own limit. */
const MOST_PARTS = 10_000;
/** A task waits for a look-up, so a silent server is given up on sooner than an upload would. */
const ANSWER_MILLISECONDS = 10_000;
const CLEAN_UP_MILLISECONDS = 2000;
const IDLE_MILLISECONDS = 60_000;

function statusOf(error: unknown): number | undefined {
  return (error as S3ServiceException).$metadata?.httpStatusCode;
}

/** Gives only the kind of an error: the text of a server or of a credential helper may quote a key. */
function explain(error: NodeJS.ErrnoException): never {
  if (error.name === "CredentialsProviderError") throw new Error("no AWS credentials were found");
  if (error.name === "TimeoutError" || error.name === "AbortError") throw new Error(error.code ?? "no answer in time");
  const status = statusOf(error);
  throw new Error(status ? `${error.name}, HTTP status ${status}` : (error.code ?? error.name));
}

/** Some servers hash a whole file before they answer for it, so a large one has only the idle limit. */
async function ask<Answer>(size: number, signal: AbortSignal, request: (abortSignal: AbortSignal) => Promise<Answer>) {
  const patience = new AbortController();
  const timer = size <= PART_BYTES ? setTimeout(() => patience.abort(), ANSWER_MILLISECONDS) : undefined;
  try {
    return await request(AbortSignal.any([signal, patience.signal]));
  } finally {
    clearTimeout(timer);
  }
}

export function s3Remote(Bucket: string, prefix: string): Remote {
  const configuredRegion = new S3Client().config.region;
  const client = new S3Client({
    region: () => configuredRegion().catch(() => "us-east-1"),
    followRegionRedirects: true,
    // These three are what other servers than Amazon's understand. The caller checks SHA-256 itself.
    forcePathStyle: true,
    requestChecksumCalculation: "WHEN_REQUIRED",
    responseChecksumValidation: "WHEN_REQUIRED",
    requestHandler: { connectionTimeout: ANSWER_MILLISECONDS, socketTimeout: IDLE_MILLISECONDS },
  });
  const at = (name: string) => ({ Bucket, Key: prefix ? `${prefix}/${name}` : name });

  return {
    has: (name, size, signal) =>
      ask(size, signal, (abortSignal) => client.send(new HeadObjectCommand(at(name)), { abortSignal })).then(
        () => true,
        (error) => (statusOf(error) === 404 ? false : explain(error)),
      ),

    read: (name, size, signal) =>
      ask(size, signal, (abortSignal) => client.send(new GetObjectCommand(at(name)), { abortSignal })).then(
        ({ Body }) => {
          const body = addAbortSignal(signal, Body as IncomingMessage);
          if (!body.complete) body.setTimeout(IDLE_MILLISECONDS, () => body.destroy(new Error("the download stalled")));
          return body;
        },
        (error) => (error.name === "NoSuchKey" ? undefined : explain(error)),
      ),

    async write(name, chunks, size, signal) {
      const params = { ...at(name), Body: Readable.from(chunks, { objectMode: false }) };
      const partSize = Math.max(PART_BYTES, Math.ceil(size / MOST_PARTS));
      // `Upload` can be aborted, but lets the parts under way go on, and Ctrl-C would wait for them.
      const send = (command: Parameters<S3Client["send"]>[0]) => {
        const isCleanUp = command instanceof AbortMultipartUploadCommand;
        return client.send(command, { abortSignal: isCleanUp ? AbortSignal.timeout(CLEAN_UP_MILLISECONDS) : signal });
      };
      const abortable = { config: client.config, send } as S3Client;
      await new Upload({ client: abortable, params, partSize, queueSize: PARTS_AT_ONCE }).done().catch(explain);
    },
  };
}
