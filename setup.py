"""Builds the C library once, and each Cython module against it."""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

if sys.platform == "win32":
    sys.exit("pipeline does not build on Windows: install it under WSL")

RUNTIME = Path("pipeline/_runtime")
TRANSLATIONS = Path("build/cython")
MACOS = sys.platform == "darwin"
LIBRARY = "libpipeline.dylib" if MACOS else "libpipeline.so"
HEADERS = sorted(map(str, Path("csrc").rglob("*.h")))

# No fused multiply-adds, so that every CPU gives the same bits.
C_FLAGS = [
    "-std=c11",
    "-O3",
    "-g1",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-D_GNU_SOURCE",
]
# Kernels make many small calls for each row, so calls within the library are direct.
C_FLAGS += [] if MACOS else ["-fno-semantic-interposition"]
LINK_FLAGS = [] if MACOS else ["-Wl,-Bsymbolic-functions"]
CYTHON_FLAGS = ["-O2", "-g0", "-ffp-contract=off"]
# A build for testing is quicker without optimisation, and a sanitizer's reports then have lines.
if any(flag in os.environ.get("CFLAGS", "") for flag in ("-fsanitize", "-O0")):
    C_FLAGS += ["-O1", "-g1"]
    CYTHON_FLAGS += ["-O0", "-g1"]

CYTHON_DIRECTIVES = {
    "language_level": 3,
    "auto_pickle": False,
    "freethreading_compatible": True,
    "binding": False,
    "embedsignature": True,  # for stubtest, which otherwise sees no parameters
    "embedsignature.format": "clinic",
    "cdivision": True,
    "boundscheck": False,
    "wraparound": False,
}

#: macro -> (library, a program that builds only if it is installed)
CODECS = {
    "PL_WITH_JPEG": (
        "jpeg",
        "#include <stdio.h>\n#include <jpeglib.h>\n"
        "int main(void) { return jpeg_skip_scanlines(0, JCS_EXT_RGBA); }",
    ),
    "PL_WITH_PNG": (
        "png",
        "#include <png.h>\nint main(void) { return !png_access_version_number(); }",
    ),
    "PL_WITH_DEFLATE": (
        "deflate",
        "#include <libdeflate.h>\nint main(void) { return !libdeflate_alloc_decompressor(); }",
    ),
    "PL_WITH_WEBP": (
        "webp",
        "#include <webp/decode.h>\nint main(void) { return !WebPGetDecoderVersion(); }",
    ),
}
ZLIB = ("z", "#include <zlib.h>\nint main(void) { return !zlibVersion(); }")


def forget_stale_translations():
    """Cython does not see that `from . cimport c` depends on c.pxd."""
    changed = (RUNTIME / "core/c.pxd").stat().st_mtime
    for translation in TRANSLATIONS.rglob("*.c"):
        if translation.stat().st_mtime < changed:
            translation.unlink()


def copy_translations():
    """PIPELINE_TRANSLATIONS names the C that another build made of these same sources."""
    folder = os.environ.get("PIPELINE_TRANSLATIONS")
    if folder and not TRANSLATIONS.exists():
        shutil.copytree(folder, TRANSLATIONS, copy_function=shutil.copy)


class BuildWithSharedLibrary(build_ext):
    """The pool and the buffers are process-wide, so their code must be linked only once."""

    def build_extensions(self):
        self.parallel = self.parallel or os.cpu_count()
        library = Path(self.build_lib, RUNTIME, LIBRARY)
        self.build_library(library)
        copy_translations()
        forget_stale_translations()
        translated = cythonize(
            self.extensions,
            build_dir=str(TRANSLATIONS),
            nthreads=self.parallel,
            compiler_directives=CYTHON_DIRECTIVES,
        )
        for extension, in_c in zip(self.extensions, translated):
            extension.sources, extension.depends = in_c.sources, in_c.depends
            extension.library_dirs.append(str(library.parent))
        super().build_extensions()

    def can_build(self, library, source):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "probe.c").write_text(source)
            flags = os.environ.get("LDFLAGS", "").split()
            command = [*self.compiler.compiler_so, "probe.c", *flags, f"-l{library}"]
            is_there = shutil.which(command[0]) is not None
            return (
                is_there and not subprocess.run(command, cwd=folder, capture_output=True).returncode
            )

    def build_library(self, library):
        if not self.can_build(*ZLIB):
            sys.exit(
                "pipeline needs a C compiler and zlib's headers: "
                "on Debian, apt install build-essential zlib1g-dev libjpeg-dev libpng-dev"
            )
        skipped = os.environ.get("PIPELINE_WITHOUT_CODECS")
        codecs = {} if skipped else {k: v for k, v in CODECS.items() if self.can_build(*v)}
        macros = [(macro, None) for macro in codecs]
        folder = Path(self.build_temp, "-".join(["library", *codecs]))
        newest_header = max(map(os.path.getmtime, HEADERS))

        def compile_one(source):
            (target,) = self.compiler.object_filenames([source], output_dir=str(folder))
            newest = max(newest_header, os.path.getmtime(source))
            if self.force or not os.path.exists(target) or os.path.getmtime(target) < newest:
                self.compiler.compile(
                    [source], str(folder), macros, ["csrc"], extra_postargs=C_FLAGS
                )
            return target

        with ThreadPoolExecutor(self.parallel) as pool:
            objects = list(pool.map(compile_one, sorted(map(str, Path("csrc").rglob("*.c")))))
        linker = ["-dynamiclib" if word == "-bundle" else word for word in self.compiler.linker_so]
        name = f"-Wl,-install_name,@rpath/{LIBRARY}" if MACOS else f"-Wl,-soname,{LIBRARY}"
        libraries = [
            f"-l{name}" for name in ("z", "m", "pthread", *(v[0] for v in codecs.values()))
        ]
        library.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(
            [*linker, *LINK_FLAGS, *objects, name, *libraries, "-o", str(library)], check=True
        )

    def copy_extensions_to_source(self):
        super().copy_extensions_to_source()
        (RUNTIME / LIBRARY).unlink(missing_ok=True)
        self.copy_file(str(Path(self.build_lib, RUNTIME, LIBRARY)), str(RUNTIME / LIBRARY))


def extension(source):
    return Extension(
        ".".join(source.with_suffix("").parts),
        [str(source)],
        include_dirs=["csrc", numpy.get_include()],
        define_macros=[
            ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
            ("NPY_TARGET_VERSION", "NPY_2_0_API_VERSION"),
        ],
        depends=HEADERS,
        libraries=["pipeline"],
        extra_compile_args=CYTHON_FLAGS,
        extra_link_args=["-Wl,-rpath," + ("@loader_path/.." if MACOS else "$ORIGIN/..")],
    )


if __name__ == "__main__":
    setup(
        cmdclass={"build_ext": BuildWithSharedLibrary},
        ext_modules=[extension(source) for source in sorted(RUNTIME.rglob("*.pyx"))],
    )
