// Builds a handler: node build.js ENTRY OUTPUT. It bundles the entry with its npm dependencies and
// the runtime in src/, and links that script, QuickJS and glue.wat into one module.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import binaryen from "binaryen";
import * as esbuild from "esbuild";

/** @param {string} specifier */
const locate = (specifier) => fileURLToPath(import.meta.resolve(specifier));

/** Globals that cost too much to give to a script that never names them. */
const optional = [
  { named: /\bURL(SearchParams)?\b/, module: "core-js/stable/url/index.js" },
  { named: /\bstructuredClone\b/, module: "core-js/stable/structured-clone.js" },
];

const exported = ["memory", "wasmworker_handle_v1", "wasmworker_reseed_v1"];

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
 * @param {string} script
 * @returns {Uint8Array}
 */
function link(script) {
  const bytes = Buffer.from(script);
  const glue = readFileSync(locate("./glue.wat"), "utf8")
    .replace("0x5C217", String(bytes.length))
    .replace("@SCRIPT@", bytes.toString("hex").replace(/../g, "\\$&"));
  const dir = mkdtempSync(join(tmpdir(), "wasmworker-"));
  try {
    writeFileSync(join(dir, "glue.wat"), glue);
    const inputs = ["glue.wat", "env", locate("quickjs-wasi/quickjs.wasm"), "engine"];
    const options = ["--enable-bulk-memory", "--enable-nontrapping-float-to-int", "-g"];
    execFileSync(process.execPath, [locate("binaryen/bin/wasm-merge"), ...inputs, ...options, "-o", "merged.wasm"], {
      cwd: dir,
      stdio: "inherit",
    });
    binaryen.setDebugInfo(true);
    const module = binaryen.readBinary(readFileSync(join(dir, "merged.wasm")));
    const { BulkMemory, BulkMemoryOpt, Multivalue, NontrappingFPToInt, SignExt } = binaryen.Features;
    module.setFeatures(BulkMemory | BulkMemoryOpt | Multivalue | NontrappingFPToInt | SignExt);
    for (let i = module.getNumExports() - 1; i >= 0; i--) {
      const { name } = binaryen.getExportInfo(module.getExportByIndex(i));
      if (!exported.includes(name)) module.removeExport(name);
    }
    module.addFunctionExport("initialize", "_initialize"); // until now, that name was the engine's
    module.runPasses(["remove-unused-module-elements"]);
    return module.emitBinary();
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
writeFileSync(output, link(needed.length > 0 ? await bundle(entry, needed) : script));
