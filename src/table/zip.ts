// Zip archives whose bytes depend on their files alone.
import { writeFileSync } from "node:fs";
import { zipSync } from "fflate";

export function writeZip(path: string, files: Record<string, Uint8Array>): void {
  // Zip dates are in local time, so a local date gives the same bytes in every time zone.
  writeFileSync(path, zipSync(files, { mtime: new Date(2020, 0, 1) }));
}
