// Hashes a very large file piece by piece, on several threads.
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";

const PIECE_BYTES = 4 << 20;
const MOST_THREADS = 8;

interface Job {
  path: string;
  pieceBytes: number;
  /** The next piece that no thread has taken. */
  next: Int32Array;
  digests: Uint8Array;
}

/** A worker's whole life. It is sent as text, so it may use nothing from this file. */
function hashSome(job: Job, fs: typeof import("node:fs"), { createHash }: typeof import("node:crypto")): void {
  const file = fs.openSync(job.path, "r");
  // Small enough to stay in the processor's cache between the reading and the hashing.
  const buffer = Buffer.allocUnsafe(256 << 10);
  for (let piece = Atomics.add(job.next, 0, 1); 32 * piece < job.digests.length; piece = Atomics.add(job.next, 0, 1)) {
    const sha = createHash("sha256");
    for (let done = 0, got = 1; got > 0 && done < job.pieceBytes; done += got) {
      got = fs.readSync(file, buffer, 0, Math.min(buffer.length, job.pieceBytes - done), piece * job.pieceBytes + done);
      sha.update(buffer.subarray(0, got));
    }
    job.digests.set(sha.digest(), 32 * piece);
  }
  fs.closeSync(file);
}

/** The SHA-256 of each piece in turn, in hexadecimal. */
export async function hashPieces(path: string, size: number): Promise<string> {
  const digests = new Uint8Array(new SharedArrayBuffer(32 * Math.ceil(size / PIECE_BYTES)));
  const workerData: Job = { path, pieceBytes: PIECE_BYTES, next: new Int32Array(new SharedArrayBuffer(4)), digests };
  const script = `(${hashSome})(require("node:worker_threads").workerData, require("node:fs"), require("node:crypto"))`;
  const start = () => once(new Worker(script, { eval: true, execArgv: [], workerData }), "exit");
  await Promise.all(Array.from({ length: Math.min(availableParallelism(), MOST_THREADS) }, start));
  return Buffer.from(digests).toString("hex");
}
