#!/usr/bin/env bash
# Unpacks Debian unstable's Blender, with every library it needs, into a folder of its own, and
# prints the path of the executable. Nothing is installed on the system. For x86-64 Debian.
#
#     export QUELL_TEST_BLENDER=$(tools/fetch_blender.sh ~/.cache/quell/blender)
set -euo pipefail

mkdir -p "${1:?Usage: fetch_blender.sh FOLDER}"
folder=$(realpath "$1")
root=$folder/root
state=$folder/apt
libraries=$root/usr/lib/x86_64-linux-gnu

private_apt() {
    apt-get -qq -o Dir::State="$state" -o Dir::State::Status="$state/status" \
        -o Dir::Cache="$state" -o Dir::Etc::SourceList="$state/sources.list" \
        -o Dir::Etc::SourceParts=- -o APT::Sandbox::User="$(id -un)" "$@"
}

# With an empty list of installed packages, apt fetches everything down to the C library.
download() {
    local mirror
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' |
        awk '/\/debian\/$/ && !seen++')
    mkdir -p "$state/lists/partial" "$state/archives/partial"
    : >"$state/status"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
        "${mirror:?apt has no Debian source} sid main" >"$state/sources.list"
    private_apt update --error-on=any
    private_apt install --download-only --no-install-recommends --yes \
        blender python3-{cattr,numpy,openimageio,pip,requests} libgl1-mesa-dri libglx-mesa0 patchelf
}

unpack() {
    rm -rf "$root"
    mkdir "$root"
    printf '%s\0' "$state"/archives/*.deb | xargs -0 -P 2 -I {} dpkg-deb -x {} "$root"
    ln -sf "$libraries"/{blas/libblas,lapack/liblapack}.so.3 "$libraries"
    rm -r "$state"
}

# Points the programs at the folder's own loader and libraries. LD_LIBRARY_PATH would also affect
# the system programs that Blender starts, and break them.
relocate() {
    local loader=$libraries/ld-linux-x86-64.so.2 python
    local search=$root/usr/lib:$libraries:$libraries/pulseaudio
    local patchelf=("$loader" --library-path "$search" "$root/usr/bin/patchelf")
    "${patchelf[@]}" --set-interpreter "$loader" --force-rpath --set-rpath "$search" \
        "$root/usr/bin/blender"
    # These libraries have their own rpath, which would load the system's libraries.
    "${patchelf[@]}" --remove-rpath "$libraries"/lib{pulse,pulse-simple,LLVM}.so.*.*
    # patchelf breaks the Python executable, so a script starts it through the loader instead.
    python=$(realpath "$root/usr/bin/python3")
    mv "$python" "$python.elf"
    write_script "$python" "exec '$loader' --library-path '$search' --argv0 '$python' '$python.elf'"
}

write_launcher() {
    local variables="BLENDER_SYSTEM_RESOURCES='$root/usr/share/blender'"
    variables+=" BLENDER_SYSTEM_PYTHON='$root/usr'"
    # Use a separate shader cache. Two Mesa versions that share one truncate its index and crash.
    variables+=" MESA_SHADER_CACHE_DIR='$folder/shaders'"
    write_script "$folder/blender" "$variables exec '$root/usr/bin/blender'"
}

write_script() {
    printf '#!/bin/sh\n%s "$@"\n' "$2" >"$1"
    chmod +x "$1"
}

# The launcher is written last, so a missing one also means that an earlier run was interrupted.
if [ ! -x "$folder/blender" ]; then
    { download; unpack; relocate; write_launcher; } >&2
fi
echo "$folder/blender"
