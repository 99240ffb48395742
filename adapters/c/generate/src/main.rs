//! Writes `include/purview.h` and the C# library's `Native.g.cs`. Run it after a change to `purview-c`.

use std::fs;
use std::path::Path;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// C# holds each of these in a `SafeHandle`.
const OBJECTS: [&str; 7] = ["Schema", "Server", "Replica", "Identity", "Host", "Connector", "Client"];

fn main() -> Result {
    std::env::set_current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."))?;
    let config = cbindgen::Config::from_file("cbindgen.toml")?;
    cbindgen::Builder::new()
        .with_config(config)
        .with_src("src/lib.rs")
        .generate()?
        .write_to_file("include/purview.h");
    write_csharp("../dotnet/Purview/Native.g.cs")
}

fn write_csharp(path: &str) -> Result {
    let mut sources = fs::read_dir("src")?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    sources.sort();
    let builder = sources.iter().fold(csbindgen::Builder::new(), csbindgen::Builder::input_extern_file);
    builder
        .csharp_namespace("Purview")
        .csharp_class_name("Native")
        .csharp_dll_name("purview_c")
        .generate_csharp_file(path)?;

    let code = fs::read_to_string(path)?;
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("///")).map(with_safe_handles);
    let mut code = Vec::from_iter(lines).join("\n");
    for object in OBJECTS {
        // Their fields are Rust's own.
        let header = format!(
            "    [StructLayout(LayoutKind.Sequential)]\n    internal unsafe partial struct Purview{object}\n"
        );
        if let Some((before, (_, after))) =
            code.split_once(&header).and_then(|(before, rest)| Some((before, rest.split_once("    }\n\n")?)))
        {
            code = format!("{before}{after}");
        }
    }
    Ok(fs::write(path, code.trim_end().to_owned() + "\n")?)
}

fn with_safe_handles(line: &str) -> String {
    OBJECTS.iter().fold(line.into(), |line, object| {
        let handle = if line.contains("_free(") { "IntPtr ".into() } else { format!("{object}Handle ") };
        line.replace(&format!("Purview{object}** "), &format!("out {handle}"))
            .replace(&format!("Purview{object}* "), &handle)
    })
}
