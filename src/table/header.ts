// Tells a table's title and header from its data.
import { commonest } from "./text-records.ts";

export interface Shape {
  width: number;
  header?: string[];
  /** The number of records that come before the data. */
  skipped: number;
}

const isNumber = (cell: string) => /^'?[+-]?[.,]?\d[\d.,]*(e[+-]?\d+)?'?$/i.test(cell);
const filled = (record: string[]) => record.filter((cell) => !/^(|NA|NaN|null|NULL|\?)$/.test(cell));

/** A header has words where the rows below it have numbers, or numbers its columns from 0 as pandas does. */
function isHeader(record: string[], below: string[][]): boolean {
  if (record.length > 2 && record.every((cell, index) => cell === String(index))) return true;
  const aboveNumbers = record.filter((cell, column) => {
    // pandas leaves its index unnamed.
    if (column === 0 && cell === "") return false;
    const cells = filled(below.map((other) => other[column] ?? ""));
    return 2 * cells.filter(isNumber).length > cells.length;
  });
  if (aboveNumbers.length === 0) return record.length > 1 && !record.some(isNumber);
  return 2 * filled(aboveNumbers).filter((cell) => !isNumber(cell)).length > aboveNumbers.length;
}

/** Short or sparse records count as a title only above a header, so that a damaged first row is never passed over. */
export function findShape(firstRecords: string[][]): Shape {
  const records = firstRecords.map((record) => record.map((cell) => cell.trim()));
  const width = commonest(records.filter((record) => filled(record).length > 0).map(({ length }) => length));
  const first = records.findIndex((record) => record.length >= width && 2 * filled(record).length > width);
  if (first < 0 || !isHeader(records[first], records.slice(first + 1))) return { width, skipped: 0 };
  return { width: records[first].length, header: records[first], skipped: first + 1 };
}
