// Prints the package.json of one of the npm packages.
//
//   node manifest.cjs VERSION           the package with the launcher
//   node manifest.cjs VERSION SYSTEM    the package with the binary for SYSTEM, such as linux-x64
"use strict";

/** As `process.platform` and `process.arch` name them. */
const SYSTEMS = ["darwin-arm64", "darwin-x64", "linux-arm64", "linux-x64", "win32-x64"];

/** @param {string} version */
function launcher(version) {
  const binaries = SYSTEMS.map((system) => [`@prosedeps/${system}`, version]);
  return {
    name: "prosedeps",
    description: "Review every change to an agent's instructions before the lockfile is written",
    bin: { prosedeps: "bin/prosedeps.cjs" },
    engines: { node: ">=18" },
    optionalDependencies: Object.fromEntries(binaries),
  };
}

/** @param {string} system */
function binary(system) {
  if (!SYSTEMS.includes(system)) {
    throw new Error(`The launcher does not know ${system}`);
  }
  const [os, cpu] = system.split("-");
  return {
    name: `@prosedeps/${system}`,
    description: `The prosedeps binary for ${system}`,
    os: [os],
    cpu: [cpu],
    libc: os === "linux" ? ["glibc"] : undefined,
    // Yarn would otherwise keep it in a zip file, where it cannot be run.
    preferUnplugged: true,
  };
}

const [version, system] = process.argv.slice(2);
const fields = system ? binary(system) : launcher(version);
console.log(JSON.stringify({ ...fields, version, license: "MIT" }, null, 2));
