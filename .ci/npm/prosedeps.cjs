#!/usr/bin/env node
// Starts the binary that npm has installed for this system, as an optional dependency.
"use strict";

const { spawn } = require("node:child_process");
const { constants } = require("node:os");

const isWindows = process.platform === "win32";

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(`error: ${message}`);
  process.exit(1);
}

function findBinary() {
  const name = `@prosedeps/${process.platform}-${process.arch}`;
  const file = isWindows ? "prosedeps.exe" : "prosedeps";
  try {
    return require.resolve(`${name}/bin/${file}`);
  } catch {
    return fail(
      `${name}, which has the binary for this system, is not installed\n` +
        "hint: Install its tarball too, without --omit=optional. Or build prosedeps with cargo.",
    );
  }
}

/** @param {import("node:child_process").ChildProcess} child */
function passSignalsOn(child) {
  if (isWindows) {
    // The console tells the binary itself, and `kill` would end it without a rollback.
    process.on("SIGINT", () => {});
    process.on("SIGBREAK", () => {});
    return;
  }
  // The binary gets a Ctrl-C from the terminal too, and takes a second SIGINT as the order to exit
  // without cleaning up. SIGTERM only cancels it, however often that is sent.
  process.on("SIGINT", () => child.kill("SIGTERM"));
  process.on("SIGTERM", () => child.kill("SIGTERM"));
  process.on("SIGHUP", () => child.kill("SIGHUP"));
  process.on("SIGQUIT", () => child.kill("SIGQUIT"));
}

/** @param {NodeJS.Signals} signal */
function endBy(signal) {
  // What a shell would report, in case Node ignores this signal.
  process.exitCode = 128 + constants.signals[signal];
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
}

const binary = findBinary();
const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
passSignalsOn(child);
child.on("error", (error) => fail(`Cannot run ${binary}: ${error.message}`));
child.on("exit", (code, signal) => {
  if (signal) {
    endBy(signal);
  } else {
    process.exitCode = code ?? 1;
  }
});
