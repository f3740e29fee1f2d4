// A remote in a folder, such as one on a network drive.
import { createWriteStream, promises as files } from "node:fs";
import { dirname } from "node:path";
import { pipeline } from "node:stream/promises";
import { errorCode, randomName } from "../store/files.ts";
import { SMALL_FILE } from "../store/hash.ts";
import type { Remote } from "./remote.ts";

export function folderRemote(folder: string, readonly: boolean): Remote {
  /** A writer makes the folder on demand, but not its parent: that may be a drive that is not mounted. */
  const checkPresence = () => files.access(readonly ? folder : dirname(folder));
  const asAbsent = async (error: unknown) => {
    if (errorCode(error) !== "ENOENT") throw error;
    await checkPresence();
    return undefined;
  };
  return {
    has: async (name) => Boolean(await files.stat(`${folder}/${name}`).catch(asAbsent)),

    async read(name, _size, signal) {
      const file = await files.open(`${folder}/${name}`).catch(asAbsent);
      return file?.createReadStream({ highWaterMark: SMALL_FILE, signal });
    },

    async write(name, chunks, _size, signal) {
      const path = `${folder}/${name}`;
      const partial = `${path}.${randomName()}.partial`;
      await checkPresence();
      await files.mkdir(dirname(path), { recursive: true });
      try {
        await pipeline(chunks, createWriteStream(partial), { signal });
        await files.rename(partial, path);
      } finally {
        await files.rm(partial, { force: true });
      }
    },
  };
}
