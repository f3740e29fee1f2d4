// The shared cache on a real S3 server.
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { until } from "../engine/project.ts";
import { checkout, expectSharingAndHealing, objectPath, sha256 } from "../remote/team.ts";
import { awsSettings, freePorts, S3 } from "./servers.ts";

const s3 = new S3();
beforeAll(() => s3.start());
afterAll(() => s3.stop());

/** Stands between dag and the server, and notes each request. It leaves unanswered those that `isHeld` picks. */
async function startProxy(isHeld = () => false) {
  const seen = [];
  const server = createServer((incoming, outgoing) => {
    const { method, url, headers } = incoming;
    seen.push(`${method} ${url}`);
    if (isHeld(incoming)) return;
    const onward = request(s3.env.AWS_ENDPOINT_URL + url, { method, headers }, (answer) => {
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
    });
    incoming.pipe(onward.on("error", () => outgoing.destroy()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const count = (pattern) => seen.filter((each) => pattern.test(each)).length;
  return { env: awsSettings(server.address().port), count };
}

/** 22,888,896 bytes: three parts of 8 MiB. */
const LARGE = { tasks: { large: { outputs: "out/large", run: "seq 3000000 > out/large" } } };

test("a second checkout runs nothing, and a damaged object is refused and then replaced", () =>
  expectSharingAndHealing("s3://bucket/team/a/", join(s3.bucket, "team/a"), s3.env, () => s3.restart()));

test("a large output goes up in parts and comes back whole, and a shortened one is refused", async () => {
  const { env, count } = await startProxy();
  const [first, second, third] = [1, 2, 3].map(() => checkout({ ...LARGE, remote: "s3://bucket" }, env));
  await first.run();
  expect(count(/^PUT .*partNumber/)).toBe(3);
  expect(await second.run()).toEqual({ large: "restored" });
  expect(sha256(second.read("out/large"))).toBe(sha256(first.read("out/large")));

  fs.truncateSync(objectPath(s3.bucket, first.read("out/large")), 1000);
  await s3.restart();
  expect((await third.dag("run")).stdout).toMatch(/refused: the object \w+ is damaged.*1 ran/s);
});

test("Ctrl-C ends an upload at once, and leaves no record", async () => {
  const { env, count } = await startProxy(({ url }) => url.includes("partNumber"));
  const running = checkout({ ...LARGE, remote: "s3://bucket/stopped" }, env).start("run");
  await until(() => count(/partNumber/) === 3);
  running.child.kill("SIGINT");
  expect((await running.end).status).toBe(130);
  expect(count(/partNumber/)).toBe(3);
  expect(count(/^PUT .*results/)).toBe(0);
});

test("keys come from a profile too, and reach no file or message", async () => {
  const { AWS_ACCESS_KEY_ID: id, AWS_SECRET_ACCESS_KEY: secret } = s3.env;
  const project = checkout({ remote: "s3://bucket/profile" }, s3.env);
  project.write("../keys", `[lab]\naws_access_key_id = ${id}\naws_secret_access_key = ${secret}\n`);
  Object.assign(project.env, { AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined });
  Object.assign(project.env, { AWS_PROFILE: "lab", AWS_SHARED_CREDENTIALS_FILE: project.path("../keys") });
  const { stdout, stderr } = await project.dag("run");
  expect(stderr).toBe("");
  expect((await project.dag("report")).status).toBe(0);
  const sent = fs.readdirSync(join(s3.bucket, "profile"), { recursive: true, withFileTypes: true });
  const texts = sent.filter((each) => each.isFile()).map((each) => fs.readFileSync(join(each.parentPath, each.name)));
  expect(texts.length).toBeGreaterThan(2);
  const everything = [stdout, ...texts, ...project.filesIn(".").map((path) => project.read(path))].join();
  expect([id, secret].filter((key) => everything.includes(key))).toEqual([]);
});

test.each([
  ["a closed port", /ECONNREFUSED/, async () => awsSettings((await freePorts(1))[0]), "bucket"],
  ["a silent server", /no answer in time/, async () => (await startProxy(() => true)).env, "bucket"],
  ["a wrong key", /HTTP status 403/, () => ({ ...s3.env, AWS_SECRET_ACCESS_KEY: "made-up-wrong" }), "bucket"],
  ["a lack of keys", /no AWS credentials/, () => ({ ...s3.env, AWS_ACCESS_KEY_ID: undefined }), "bucket"],
  ["a missing bucket", /NoSuchBucket/, () => s3.env, "nothing"],
])("%s is reported once, and the run goes on", async (_, cause, settings, bucket) => {
  const { status, stdout, stderr } = await checkout({ remote: `s3://${bucket}/x` }, await settings()).dag("run");
  expect(stdout.match(/cannot be reached.*/g)).toEqual([expect.stringMatching(cause)]);
  expect(stdout).toContain("2 ran");
  expect(stdout + stderr).not.toMatch(/made-?up/i);
  expect(status).toBe(0);
});
