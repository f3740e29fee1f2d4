// Numbers, sizes and times as the report prints them.

/** Scores often differ only in the fourth or fifth digit. */
export function formatNumber(value: number): string {
  if (Number.isInteger(value) || Math.abs(value) >= 1e4) {
    return Math.abs(value) < 1e4 ? String(value) : Math.round(value).toLocaleString("en-US");
  }
  return Math.abs(value) < 1e-4 ? value.toExponential(2) : String(Number(value.toPrecision(5)));
}

/** One number of decimals for a whole column, so that its digits line up. */
export function columnFormat(values: number[]): (value: number) => string {
  const largest = values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  const tiny = values.some((value) => value !== 0 && Math.abs(value) < Math.min(1, largest) / 1000);
  if (tiny || largest < 1e-4 || largest >= 1e4) return formatNumber;
  const needed = values.reduce((most, value) => Math.max(most, String(value).split(".")[1]?.length ?? 0), 0);
  const decimals = Math.min(needed, 6, 4 - Math.floor(Math.log10(largest)));
  return (value) =>
    value !== 0 && Number(value.toFixed(decimals)) === 0 ? formatNumber(value) : value.toFixed(decimals);
}

export function formatSeconds(seconds: number): string {
  if (seconds === 0) return "0 s";
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${Number(seconds.toFixed(1))} s`;
  const whole = Math.round(seconds);
  if (whole < 3600) return `${Math.floor(whole / 60)} min${whole % 60 > 0 ? ` ${whole % 60} s` : ""}`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

export function formatBytes(bytes: number): string {
  return bytes < 1e9 ? `${Math.ceil(bytes / 1e6)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;
}

export function formatTime(time: number): string {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

export function shorten(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}
