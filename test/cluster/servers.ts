// Installs, starts and stops a two-node Slurm and an S3 server. They listen on loopback and live in a scratch folder.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import * as fs from "node:fs";
import { connect, createServer } from "node:net";
import { hostname, tmpdir } from "node:os";
import { join } from "node:path";
import { until } from "../engine/project.ts";

/** Debian's rclone is too old to serve S3. */
const RCLONE_PREFIX = join(tmpdir(), "dag-cluster-tools");
const RCLONE = join(RCLONE_PREFIX, "bin", "rclone");
const SERVICE_POLICY = "/usr/sbin/policy-rc.d";
const NODES = ["n1", "n2"];

const install = (program, ...args) =>
  execFileSync(program, args, { env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" }, maxBuffer: 1 << 26 });

function installSlurm() {
  const programs = ["/usr/sbin/slurmctld", "/usr/sbin/slurmd", "/usr/sbin/munged", "/usr/bin/sbatch"];
  if (programs.every((path) => fs.existsSync(path))) return;
  // Keeps apt from starting the packages' own services.
  const needsPolicy = !fs.existsSync(SERVICE_POLICY);
  if (needsPolicy) fs.writeFileSync(SERVICE_POLICY, "#!/bin/sh\nexit 101\n", { mode: 0o755 });
  try {
    install("apt-get", "update");
    install("apt-get", "install", "-y", "--no-install-recommends", "slurmctld", "slurmd", "slurm-client", "munge");
  } finally {
    if (needsPolicy) fs.rmSync(SERVICE_POLICY);
  }
}

export async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

function isListening(port, address = "127.0.0.1") {
  return new Promise((resolve) => {
    const socket = connect(port, address, () => resolve(Boolean(socket.destroy())));
    socket.on("error", () => resolve(false));
  });
}

class Servers {
  folder = fs.mkdtempSync(join(tmpdir(), "dag-servers-"));
  env = {};
  #children = [];

  launch(name, program, args) {
    const log = fs.openSync(join(this.folder, `${name}.log`), "a");
    this.#children.push(spawn(program, args, { env: { ...process.env, ...this.env }, stdio: ["ignore", log, log] }));
    fs.closeSync(log);
  }

  /** A server that does not come up is shown with its log. */
  async ready(check) {
    await until(check).catch((error) => {
      const logs = fs.readdirSync(this.folder).filter((name) => name.endsWith(".log"));
      throw new Error([error.message, ...logs.map((name) => fs.readFileSync(join(this.folder, name)))].join("\n"));
    });
  }

  async halt() {
    for (const child of this.#children.splice(0).reverse()) {
      const impatience = setTimeout(() => child.kill("SIGKILL"), 5000);
      if (child.kill("SIGTERM")) await once(child, "exit");
      clearTimeout(impatience);
    }
  }

  async stop() {
    await this.halt();
    fs.rmSync(this.folder, { recursive: true, force: true });
  }
}

export class Slurm extends Servers {
  async start() {
    if (process.getuid() !== 0) throw new Error("Installing and starting Slurm needs root.");
    // Told not to listen everywhere, Slurm listens on the address of the host's name.
    const { address } = await lookup(hostname(), { family: 4 });
    if (!address.startsWith("127.")) throw new Error(`${hostname()} must resolve to loopback, not to ${address}.`);
    installSlurm();
    const { folder } = this;
    const [controllerPort, ...nodePorts] = await freePorts(1 + NODES.length);
    fs.chmodSync(folder, 0o755);
    for (const name of ["state", ...NODES]) fs.mkdirSync(join(folder, name));
    fs.writeFileSync(`${folder}/munge.key`, randomBytes(128), { mode: 0o600 });
    const nodeLine = (name, index) =>
      `NodeName=${name} NodeHostname=${hostname()} NodeAddr=${address} Port=${nodePorts[index]} CPUs=2 RealMemory=1000`;
    const settings = `
      ClusterName=test
      SlurmctldHost=${hostname()}(${address})
      SlurmctldPort=${controllerPort}
      CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
      SlurmUser=root
      AuthInfo=socket=${folder}/munge.socket
      StateSaveLocation=${folder}/state
      SlurmdSpoolDir=${folder}/%n
      SlurmctldPidFile=${folder}/slurmctld.pid
      SlurmdPidFile=${folder}/%n.pid
      ProctrackType=proctrack/linuxproc
      TaskPlugin=task/none
      MpiDefault=none
      MailProg=/bin/true
      SelectType=select/cons_tres
      SelectTypeParameters=CR_CPU_Memory
      DefMemPerCPU=100
      SlurmdParameters=config_overrides
      SchedulerParameters=batch_sched_delay=0,sched_interval=1
      KillWait=5
      ${NODES.map(nodeLine).join("\n")}
      PartitionName=main Nodes=ALL Default=YES
      PartitionName=short Nodes=ALL MaxTime=10
    `;
    this.env = { SLURM_CONF: `${folder}/slurm.conf` };
    fs.writeFileSync(this.env.SLURM_CONF, settings.replace(/^ +/gm, ""));

    const mungeFiles = ["key", "pid", "seed"].map((kind) => `--${kind}-file=${folder}/munge.${kind}`);
    this.launch("munged", "/usr/sbin/munged", ["--foreground", `--socket=${folder}/munge.socket`, ...mungeFiles]);
    await this.ready(() => fs.existsSync(`${folder}/munge.socket`));
    this.launch("slurmctld", "/usr/sbin/slurmctld", ["-D"]);
    await this.ready(() => isListening(controllerPort, address));
    for (const name of NODES) this.launch(name, "/usr/sbin/slurmd", ["-D", "-N", name]);
    await this.ready(() => this.call("sinfo", "--noheader", "--partition=main", "--format=%D %t") === "2 idle");
  }

  call(program, ...args) {
    return spawnSync(program, args, { env: { ...process.env, ...this.env }, encoding: "utf8" }).stdout.trim();
  }
}

export class S3 extends Servers {
  bucket = join(this.folder, "data", "bucket");

  async start() {
    if (!fs.existsSync(RCLONE))
      install("micromamba", "create", "-y", "-p", RCLONE_PREFIX, "-c", "conda-forge", "rclone");
    [this.port] = await freePorts(1);
    fs.mkdirSync(this.bucket, { recursive: true });
    this.env = awsSettings(this.port);
    await this.restart();
  }

  /** Shows rclone what a test has done to its files. With `--dir-cache-time 0s` it would spin, and stop answering. */
  async restart() {
    await this.halt();
    const key = `${this.env.AWS_ACCESS_KEY_ID},${this.env.AWS_SECRET_ACCESS_KEY}`;
    const options = ["--addr", `127.0.0.1:${this.port}`, "--auth-key", key];
    const ownFiles = ["--config", `${this.folder}/rclone.conf`, "--cache-dir", `${this.folder}/rclone`];
    this.launch("rclone", RCLONE, ["serve", "s3", join(this.folder, "data"), ...options, ...ownFiles]);
    await this.ready(() => isListening(this.port));
  }
}

/** Made-up keys and a loopback endpoint, in place of any AWS settings of the machine's. */
export function awsSettings(port) {
  const inherited = Object.keys(process.env).filter((name) => name.startsWith("AWS_"));
  return {
    ...Object.fromEntries(inherited.map((name) => [name, undefined])),
    AWS_ENDPOINT_URL: `http://127.0.0.1:${port}`,
    AWS_ACCESS_KEY_ID: "MADEUPKEYID",
    AWS_SECRET_ACCESS_KEY: "made-up-secret",
    AWS_EC2_METADATA_DISABLED: "true",
    AWS_CONFIG_FILE: "/dev/null",
    AWS_SHARED_CREDENTIALS_FILE: "/dev/null",
  };
}
