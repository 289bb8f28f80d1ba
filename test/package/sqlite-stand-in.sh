#!/bin/sh
# npm's shell for scripts in these tests. It runs each as usual, except that it stands in for the build of
# better-sqlite3, which takes minutes, with the binding that the checkout has built.
if [ "${npm_package_name-}" = better-sqlite3 ]; then
  mkdir -p build/Release && exec cp "$SQLITE_BINDING" build/Release/
fi
exec sh "$@"
