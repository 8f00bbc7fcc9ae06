// Calls the functions of the module whose path is given, and fails if an error is above LAPACK's bound.
import { readFileSync } from "node:fs";

const module = new WebAssembly.Module(readFileSync(process.argv[2]));
// Burn imports a browser's clock and random numbers, which these calls must not need.
const imports = {};
for (const { module: from, name } of WebAssembly.Module.imports(module)) {
  (imports[from] ??= {})[name] = () => {
    throw new Error(`the module called ${name}`);
  };
}
const { exports } = new WebAssembly.Instance(module, imports);

// The last order is one at which other targets use threads.
for (const order of [3, 40, 300]) {
  for (const name of ["eigh_error", "svd_error"]) {
    const error = exports[name](order);
    console.log(`${name}(${order}) = ${error}`);
    if (!(error <= Math.max(50, 4 * order) * 2 ** -23)) process.exitCode = 1;
  }
}
