//! Generates the JavaScript glue for a built module: `xtask <module.wasm> <out-dir>`.
//!
//! This stands in for the `wasm-bindgen` CLI so that one lockfile keeps the generator in step
//! with the `wasm-bindgen` crate.

use std::ffi::OsStr;
use std::path::Path;
use std::{fs, mem};

use anyhow::{Context, Result, bail, ensure};
use wasm_bindgen_cli_support::{Bindgen, Output};

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [module, out_dir] = args.as_slice() else {
        bail!("usage: xtask <module.wasm> <out-dir>");
    };
    let mut output = Bindgen::new()
        .input_path(module)
        .web(true)?
        .typescript(true)
        .omit_default_module_path(true)
        .generate_output()?;
    let glue = Path::new(module).with_extension("js");
    let glue = glue.file_name().context("the module must be a file")?;
    emit_with_short_imports(&mut output, Path::new(out_dir), glue)
}

/// Names each of the module's imports for its place. wasm-bindgen's names end in a hash, which the
/// bundle would hold twice and gzip cannot shrink.
fn emit_with_short_imports(output: &mut Output, out_dir: &Path, glue: &OsStr) -> Result<()> {
    let imports = output.wasm_mut().imports.iter_mut().enumerate();
    let old_names: Vec<String> = imports
        .map(|(place, import)| mem::replace(&mut import.name, format!("i{place}")))
        .collect();
    output.emit(out_dir)?;
    let path = out_dir.join(glue);
    let mut glue = fs::read_to_string(&path)?;
    for (place, name) in old_names.iter().enumerate() {
        let key = format!(" {name}: ");
        ensure!(glue.matches(&key).count() == 1, "the glue does not define {name} exactly once");
        glue = glue.replace(&key, &format!(" i{place}: "));
    }
    Ok(fs::write(path, glue)?)
}
