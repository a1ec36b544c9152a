// Builds a handler: node build.js ENTRY OUTPUT. It bundles the entry with its npm dependencies and
// the runtime in src/, and links that script, QuickJS and glue.wat into one module.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import * as esbuild from "esbuild";

/** @param {string} specifier */
const locate = (specifier) => fileURLToPath(import.meta.resolve(specifier));

/** Globals that a script gets only if it names them: a small heap is quick to reset. */
const optional = [
  { named: /\b(fetch|Headers|Request|Response)\b/, module: "./src/fetch.ts" },
  { named: /\bAbort(Controller|Signal)\b/, module: "./src/abort.ts" },
  { named: /\bText(En|De)coder\b/, module: "./src/text.ts" },
  { named: /\bURL(SearchParams)?\b/, module: "core-js/stable/url/index.js" },
  { named: /\bstructuredClone\b/, module: "core-js/stable/structured-clone.js" },
];

/**
 * @param {string} entry
 * @param {string[]} polyfills
 * @returns {Promise<string>}
 */
async function bundle(entry, polyfills) {
  const runtime = JSON.stringify(locate("./src/runtime.ts"));
  const contents = `
    import { register } from ${runtime};
    ${polyfills.map((module) => `import ${JSON.stringify(locate(module))};`).join("")}
    import handler from ${JSON.stringify(resolve(entry))};
    register(handler);`;
  const { outputFiles } = await esbuild.build({
    stdin: { contents, resolveDir: process.cwd(), sourcefile: "wasmworker-entry" },
    bundle: true,
    write: false,
    format: "esm",
    target: "es2023",
    platform: "browser",
    conditions: ["worker", "module"],
    alias: { wasmworker: locate("./src/index.ts") },
  });
  return outputFiles[0].text;
}

/**
 * Returns the path of QuickJS as glue.wat needs it: with only the exports that it imports, and with small
 * functions inlined, since the host meters each call. That takes seconds, so it is kept for the next build.
 * @param {string} glue
 * @returns {Promise<string>}
 */
async function engine(glue) {
  const original = readFileSync(locate("quickjs-wasi/quickjs.wasm"));
  const recipe = readFileSync(locate("./build.js"));
  const key = createHash("sha256").update(original).update(recipe).update(glue).digest("hex");
  const path = resolve("node_modules", ".cache", "wasmworker", `${key}.wasm`);
  if (existsSync(path)) return path;

  const { default: binaryen } = await import("binaryen");
  const module = binaryen.readBinary(original);
  const { value } = binaryen.getExportInfo(module.getExport("_initialize"));
  module.addFunctionExport(value, "engine_initialize"); // the old name is the glue's to export
  for (let i = module.getNumExports() - 1; i >= 0; i--) {
    const { name } = binaryen.getExportInfo(module.getExportByIndex(i));
    if (!glue.includes(`(import "engine" "${name}"`)) module.removeExport(name);
  }
  binaryen.setAlwaysInlineMaxSize(60);
  binaryen.setAllowInliningFunctionsWithLoops(true);
  module.runPasses(["remove-unused-module-elements", "inlining", "coalesce-locals"]);
  // The part of a full optimisation that pays for its time.
  module.runPasses(["vacuum", "remove-unused-brs", "remove-unused-names", "merge-blocks", "precompute-propagate"]);
  module.runPasses(["simplify-locals", "optimize-instructions", "dce", "vacuum", "coalesce-locals", "reorder-locals"]);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(`${path}.${process.pid}`, module.emitBinary());
  renameSync(`${path}.${process.pid}`, path);
  return path;
}

/**
 * @param {string} script
 * @returns {Promise<Uint8Array>}
 */
async function link(script) {
  const bytes = Buffer.from(script);
  const glue = readFileSync(locate("./glue.wat"), "utf8");
  const inputs = ["glue.wat", "env", await engine(glue), "engine"];
  const features = ["--enable-bulk-memory", "--enable-nontrapping-float-to-int"];
  const dir = mkdtempSync(join(tmpdir(), "wasmworker-"));
  try {
    const escaped = bytes.toString("hex").replace(/../g, "\\$&");
    writeFileSync(join(dir, "glue.wat"), glue.replace("0x5C217", String(bytes.length)).replace("@SCRIPT@", escaped));
    const merge = [locate("binaryen/bin/wasm-merge"), ...inputs, ...features, "-g", "-o", "merged.wasm"];
    execFileSync(process.execPath, merge, { cwd: dir, stdio: "inherit" });
    return readFileSync(join(dir, "merged.wasm"));
  } finally {
    rmSync(dir, { recursive: true });
  }
}

const [entry, output] = process.argv.slice(2);
if (!entry || !output) {
  console.error("usage: node build.js ENTRY OUTPUT");
  process.exit(2);
}
/** @type {string} */
let script;
try {
  script = await bundle(entry, []);
} catch {
  process.exit(1); // esbuild has said why
}
const needed = optional.filter(({ named }) => named.test(script)).map(({ module }) => module);
writeFileSync(output, await link(needed.length > 0 ? await bundle(entry, needed) : script));
