"""Stand-ins for cuda-oxide, which no package registry has. Cargo and rustc are real.

They do what upstream's source does at its edges: its flags, variables, banners, file names and error
texts. In a kernel's source, `// emit NAME` picks what the back end does.
"""

CARGO_OXIDE = """
import os, subprocess, sys
arguments = sys.argv[1:]
if "--help" in arguments:
    print(os.environ.get("OFFERED", "--arch --cargo-target-dir --lineinfo --device-debug"))
    sys.exit()
if "--" not in arguments or "CUDA_OXIDE_BACKEND" not in os.environ:
    open("touched", "w")  # the real one would rewrite main.rs, or clone and build its back end
    sys.exit(1)
own, passed = arguments[: arguments.index("--")], arguments[arguments.index("--") + 1 :]
env = dict(os.environ, CARGO_TARGET_DIR=own[own.index("--cargo-target-dir") + 1], LINES="1" * ("--lineinfo" in own))
env["RUSTC_BOOTSTRAP"] = "1"
env["CARGO_ENCODED_RUSTFLAGS"] = "-Zcodegen-backend=" + env["CUDA_OXIDE_BACKEND"]
env.update({"CUDA_OXIDE_TARGET": own[own.index("--arch") + 1]} if "--arch" in own else {})
print("=====\\nRUSTC-CODEGEN-CUDA CARGO build\\n=====\\n", flush=True)
sys.exit(subprocess.run(["cargo", "build", *passed], env=env).returncode)
"""

# A RUSTC_WRAPPER in the place of the back end, on a stable Rust.
BACK_END = r'''
import json, os, re, subprocess, sys, time
given = sys.argv[1:]
if any(word.startswith("-Z") for word in given) and os.environ.get("RUSTC_BOOTSTRAP") != "1":
    sys.exit("error: the option `Z` is only accepted on the nightly compiler")
status = subprocess.run([word for word in given if not word.startswith("-Z")]).returncode
root = next((word for word in given if word.endswith(".rs")), None)
text = open(root, encoding="utf-8").read() if root else ""
kernel = re.search(r"#\[kernel\]\s*pub unsafe fn (\w+)", text)
if status or not kernel or not any("codegen-backend" in word for word in given):
    sys.exit(status)
mode = re.search(r"// emit (\w+)(.*)|$", text)
stem = os.path.join(os.environ["CUDA_OXIDE_PTX_DIR"], given[given.index("--crate-name") + 1])
value = re.search(r"\*to = (\d+)", text)
line, number = text.count("\n", 0, value.start()) + 1, int(value[1]) + ('feature="more"' in given)
if mode[1] == "hang":
    open(mode[2].strip(), "w").write(str(os.getpid()))
    time.sleep(600)
if mode[1] == "panic":
    open("rustc-ice.txt", "w") if os.environ.get("RUSTC_ICE") != "0" else None
    print("thread 'rustc' (7) panicked at src/collector.rs:9:9:\n" + mode[2] + "\nstack backtrace:", file=sys.stderr)
    sys.exit(101)
if mode[1] == "error":
    said = mode[2].strip().replace("\\n", "\n")
    message = {"$message_type": "diagnostic", "message": said, "code": None, "level": "error"}
    print(json.dumps({**message, "spans": [], "children": [], "rendered": said}), file=sys.stderr)
    sys.exit(1)
open(stem + ".ll", "w").write(f"""
target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"
declare float @__nv_sqrtf(float)
define void @{kernel[1]}(ptr %to) {{
  %x = load float, ptr %to
  %y = call float @__nv_sqrtf(float %x)
  store float %y, ptr %to
  ret void
}}
!nvvm.annotations = !{{!0}}
!nvvmir.version = !{{!1}}
!0 = !{{ptr @{kernel[1]}, !"kernel", i32 1}}
!1 = !{{i32 2, i32 0}}
""")
if mode[1] == "recorded":
    open(stem + ".ptx", "w").write(open(mode[2].strip()).read())
elif mode[1] != "nvvm":
    lines = bool(os.environ.get("LINES"))
    open(stem + ".ptx", "w").write(
        f".version 8.0\n.target {os.environ.get('CUDA_OXIDE_TARGET', 'sm_80')}\n.address_size 64\n"
        f".visible .entry {kernel[1]}(\n\t.param .u64 to\n)\n{{\n\t.reg .b64 %rd1;\n\tld.param.u64 %rd1, [to];\n"
        + f"\t.loc 1 {line} 5\n" * lines
        + f"\tst.u32 [%rd1], {number};\n\tret;\n}}\n"
        + f'\t.file 1 "{root}"\n' * lines
    )
'''
