//! Generates the JavaScript glue for a built module: `xtask <module.wasm> <out-dir>`.
//!
//! This stands in for the `wasm-bindgen` CLI so that one lockfile keeps the generator in step
//! with the `wasm-bindgen` crate.

use anyhow::{Result, bail};
use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [module, out_dir] = args.as_slice() else {
        bail!("usage: xtask <module.wasm> <out-dir>");
    };
    Bindgen::new()
        .input_path(module)
        .web(true)?
        .typescript(true)
        .omit_default_module_path(true)
        .generate(out_dir)
}
