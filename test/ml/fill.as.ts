export function fill(thread: i32, threads: i32, array: usize, length: i32, step: f32): void {
  for (let at = thread; at < length; at += threads) store<f32>(array + 4 * at, <f32>at * step + <f32>thread);
}

export function trapOnWorker(thread: i32): void {
  if (thread > 0) unreachable();
}
