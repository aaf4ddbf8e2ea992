#!/bin/sh
# Makes the Python of an aarch64 environment start under QEMU, with no need for binfmt_misc.
# Usage: emulate_python.sh PYTHON SYSROOT
set -eu
program=$(readlink -f "$1")
mv "$program" "$program-aarch64"
cat >"$program" <<SCRIPT
#!/bin/sh
exec qemu-aarch64 -cpu neoverse-n1 -L "$2" -0 "\$0" "$program-aarch64" "\$@"
SCRIPT
chmod +x "$program"
