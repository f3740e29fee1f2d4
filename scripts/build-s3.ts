// Bundles the S3 remote with the AWS SDK. As a dependency, even a pinned SDK would pull in its newest
// parts at each install, and those drop versions of Node that this package supports.
import { copyFileSync } from "node:fs";
import { buildSync } from "esbuild";

buildSync({
  entryPoints: ["src/dag/remote/s3.ts"],
  outfile: "dist/dag/remote/s3.cjs",
  bundle: true,
  minify: true,
  keepNames: true,
  platform: "node",
  mainFields: ["module", "main"],
  target: "node20.19",
  // The warning is about later releases of the SDK, which a bundle never meets.
  define: { "process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED": '"true"' },
  banner: { js: "// Includes the AWS SDK for JavaScript, under the licence in s3.LICENSE.txt." },
});
copyFileSync("node_modules/@aws-sdk/client-s3/LICENSE", "dist/dag/remote/s3.LICENSE.txt");
