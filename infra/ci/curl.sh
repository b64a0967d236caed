#!/bin/sh
# Runs every check in a shared lab, with only curl and tar. From the folder that holds .mobster:
#
#   sh curl.sh build/Notes.app -F locale=en,de --form-string "secret=PASSWORD=$PASSWORD"
#
# It saves results.json, junit.xml and index.html, and exits as `checkfarm test` does.
set -u

stop() { echo "$1" >&2; exit 3; }
lab() {
  route=$1; shift
  curl -sS --fail-with-body -H "Authorization: Bearer $CHECKFARM_TOKEN" "$@" \
    "${CHECKFARM_SERVER%/}/api/v1/$route"
}

[ -n "${CHECKFARM_SERVER:-}" ] || stop "Set CHECKFARM_SERVER to the lab's URL."
[ -n "${CHECKFARM_TOKEN:-}" ] || stop "Set CHECKFARM_TOKEN."
[ -d "${1:-}" ] || stop "Name the built .app folder first."
app=$1; shift
work=$(mktemp -d) || exit 3
trap 'rm -rf "$work"' EXIT

tar czhf "$work/project.tgz" --exclude .mobster/test-results --exclude .mobster/build .mobster || exit 3
tar czf "$work/app.tgz" -C "$(dirname "$app")" "$(basename "$app")" || exit 3
reply=$(lab suites -F "project=@$work/project.tgz" -F "app=@$work/app.tgz" "$@") || stop "$reply"
suite=$(printf %s "$reply" | cut -d'"' -f4)
echo "Suite $suite"
trap 'lab "suites/$suite/cancel" -X POST -o /dev/null; exit 130' INT TERM

code=
while [ -z "$code" ]; do
  reply=$(lab "suites/$suite?wait=20" --retry 8 --retry-connrefused) || stop "$reply"
  code=$(printf %s "$reply" | sed -n 's/.*"exit_code":\([0-9]\).*/\1/p')
done
lab "suites/$suite/results.json" -o results.json || exit 3
lab "suites/$suite/junit.xml" -o junit.xml || exit 3
lab "suites/$suite/report.html" -o index.html || exit 3
exit "$code"
