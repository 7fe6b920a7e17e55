#!/bin/sh
# Written by `tocsin provision`, and run at boot until the package is installed.
# Its log stays here, for any computer to read.
here=$(dirname "$0")
[ -e "$here/tocsin-edge.deb" ] || exit 0
{
    # The package may hold credentials, and anyone can read this partition.
    dpkg -i "$here/tocsin-edge.deb" && rm "$here/tocsin-edge.deb"
    runuser -u tocsin -- /usr/bin/tocsin-edge check
} >"$here/tocsin-install.log" 2>&1
sync
exit 0
