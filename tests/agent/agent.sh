# shellcheck shell=bash
# For the cases that run agents.

export no_proxy='*'

# serve PORT [OPTION…] starts one, and waits until it answers. It sets URL and AGENT, its process id.
serve() {
    eltra agent --listen "127.0.0.1:$1" "${@:2}" >> "agent-$1.log" 2>&1 &
    export AGENT=$! URL=http://127.0.0.1:$1
    [[ $* = *--certificate* ]] && URL=https://localhost:$1
    until curl -skf "$URL/health" > /dev/null; do
        kill -0 "$AGENT" || return
        sleep 0.05
    done
}

# as ROLE adds a user of that name and role, and makes its token the one in use.
as() {
    echo "$1-password" | eltra user add "$1" --role "$1" --password > /dev/null 2>&1
    ELTRA_TOKEN=$(eltra token create "$1")
    export ELTRA_TOKEN
}

# api PATH [BODY] gets, or else posts.
api() {
    curl -s -H "Authorization: Bearer $ELTRA_TOKEN" ${2:+--json "$2"} "$URL/api/$1"
}

# fields NAME… prints those of the object on standard input, or of each in a list.
fields() {
    python3 -c '
import json, sys
found = json.load(sys.stdin)
for one in found if isinstance(found, list) else [found]:
    print(*(one.get(name) for name in sys.argv[1:]))' "$@"
}

# reaches ID STATUS waits for that.
reaches() {
    until [ "$(eltra session show "$1" --json 2> /dev/null | fields status 2> /dev/null)" = "$2" ]; do sleep 0.05; done
}
