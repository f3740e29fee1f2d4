import { defineConfig } from "vitest/config";

const conditions = ["dag-source", "node", "import"];
const project = (name: string, include: string, exclude: string[], minutes: number) => ({
  ssr: { resolve: { conditions } },
  test: { name, include: [include], exclude, testTimeout: minutes * 60_000, hookTimeout: minutes * 60_000 },
});

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      project("product", "test/**/*.test.ts", ["test/peers/**", "test/cluster/**", "test/install/**"], 2),
      project("peers", "test/peers/**/*.test.ts", [], 15),
      project("cluster", "test/cluster/**/*.test.ts", [], 5),
      project("install", "test/install/**/*.test.ts", [], 10),
    ],
  },
});
