#!/bin/sh
# Changes values in the files of a running PgBouncer. The plan sets the variables below, and then calls apply, verify
# or roll_back.
#
# The environment can override what the assessment found:
#   CONSOLE        the console's login, as key=value pairs. Its password comes from PGPASSWORD or the password file
#   INI            the path of pgbouncer.ini
#   PGBOUNCER_DIR  PgBouncer's working directory, for relative paths
#   WAIT_SECONDS   how long a database may take to answer
: "${console:?}" "${ini?}" "${edits:?}" "${by_hand:?}" "${plan_id:?}"
: "${ini_awk:?}" "${snapshot_awk:?}" "${compare_awk:?}"

LC_ALL=C
export LC_ALL
console=${CONSOLE:-$console}
start_dir=${PGBOUNCER_DIR:-}
# Longer than the 15 seconds for which PgBouncer holds a pool back after a failed login.
wait_seconds=${WAIT_SECONDS:-20}
tab=$(printf '\t')
stamp=$(date +%Y%m%d-%H%M%S)-$$
pid=''
replacing=no

refuse() {
  printf 'Nothing was changed: %s.\n\nTo make the change by hand, set these values and reload PgBouncer:\n%s\n' \
    "$1" "$by_hand" >&2
  exit 1
}

fail() {
  printf 'WRONG: %s.\n' "$1" >&2
  exit 1
}

begin() {
  for program in psql awk timeout mktemp readlink cksum; do
    command -v "$program" > /dev/null || refuse "$program is not on the PATH"
  done
  work=$(mktemp -d) || refuse "no temporary folder could be made"
  trap finish EXIT
  trap 'exit 1' HUP INT PIPE TERM
  : > "$work/staged"
}

# However the script ends, files that were replaced and not confirmed are put back. Renaming needs no free space.
finish() {
  status=$?
  set +e
  trap '' HUP INT PIPE TERM
  lost=''
  while IFS=$tab read -r _ file; do
    if [ "$replacing" = yes ] && [ ! -e "$file.new-$stamp" ]; then
      mv -f "$file.before-$stamp" "$file" || lost="$lost $file.before-$stamp"
    elif [ "$replacing" != confirmed ]; then
      rm -f "$file.before-$stamp"
    fi
    rm -f "$file.new-$stamp"
  done < "$work/staged"
  if [ "$replacing" = yes ]; then
    if [ -n "$lost" ]; then
      echo "Not every file could be put back. Do that now, from:$lost" >&2
    elif reload; then
      echo "The files were put back as they were, and PgBouncer was reloaded." >&2
    else
      echo "The files were put back as they were, but PgBouncer could not be reloaded." >&2
    fi
    printf '\nThe values that were to be set:\n%s\n' "$by_hand" >&2
  fi
  rm -rf "$work"
  exit "$status"
}

# The console

at_console() {
  timeout "$wait_seconds" psql -XAqw -F "$tab" -P footer=off -d "$console" -c "$1" < /dev/null
}

snapshot() {
  at_console 'SHOW CONFIG' > "$work/pgbouncer" &&
    at_console 'SHOW DATABASES' > "$work/databases" &&
    at_console 'SHOW USERS' > "$work/users" &&
    for section in pgbouncer databases users; do
      awk -v section="$section" "$snapshot_awk" "$work/$section" || return 1
    done > "$work/$1"
}

setting() {
  awk -F "$tab" -v name="$1" '$1 == name { print $2 }' "$work/pgbouncer"
}

# compare CHECK SNAPSHOT [EARLIER_SNAPSHOT]
compare() {
  EDITS=$edits CHECK=$1 BEFORE=${3:+$work/$3} awk "$compare_awk" "$work/$2"
}

# With so_reuseport, any of the processes may answer on the port. Only its Unix socket leads to a given one.
reaches_one_process() {
  case "$(setting so_reuseport) $console" in
    1*host=/*) return 0 ;;
    1*) return 1 ;;
  esac
}
several_processes="so_reuseport is on, so several processes may share the port. Run this once for each of them, with
CONSOLE='host=ITS_SOCKET_FOLDER port=PORT user=ROLE dbname=pgbouncer'"

reload() {
  answer=$(at_console RELOAD 2>&1) && return 0
  case $answer in
    *'admin access needed'*) [ -n "$pid" ] && kill -HUP "$pid" && sleep 1 && return 0 ;;
  esac
  printf '%s\n' "$answer" >&2
  return 1
}

# The databases

has_active_connections() {
  at_console 'SHOW POOLS' | NAME=$1 awk -F "$tab" '
    NR == 1 { for (i = 1; i <= NF; i++) if ($i == "sv_active") column = i }
    NR > 1 && $1 == ENVIRON["NAME"] && $column > 0 { found = 1 }
    END { exit !found }'
}

# Prints "answers", "refuses" (this login), "bad-password", "busy" (its pool is full) or "silent".
# Leaving inside a transaction makes PgBouncer close the server connection, so none stays behind.
ask_database() {
  quoted=$(printf '%s\n' "$1" | sed "s/[\\\\']/\\\\&/g")
  answer=$(timeout "$wait_seconds" psql -XAtqw -d "$console dbname='$quoted'" \
    -c "SELECT 'it ' || 'answers'" -c BEGIN 2>&1 < /dev/null) || true
  case $answer in
    *'it answers'*) echo answers ;;
    *'authentication failed'*) echo bad-password ;;
    *'role "'* | *password* | *'no such user'* | *pg_hba* | *'permission denied'* | *'login rejected'*) echo refuses ;;
    '' | *query_wait_timeout* | NOTICE* | Terminated*)
      if has_active_connections "$1"; then echo busy; else echo silent; fi
      ;;
    *) echo silent ;;
  esac
}

# ask_databases SNAPSHOT EARLIER_RESULTS: asks every database of the snapshot, and those that the edits name.
# A login that was refused is not repeated, since that can lock an account.
ask_databases() {
  printf '%s\n' "$edits" | cat - "$work/$1" |
    awk -F "$tab" '$1 == "databases" && $2 != "*" && !seen[$2]++ { print $2 }' > "$work/names"
  result=''
  while IFS= read -r name; do
    if [ "$result" != bad-password ]; then
      result=refuses
      grep -qsxF -e "refuses$tab$name" -e "bad-password$tab$name" "$2" || result=$(ask_database "$name")
    fi
    printf '%s\t%s\n' "$result" "$name"
  done < "$work/names"
}

# Fails if a database does worse than in the earlier results, or is silent and has no earlier result.
check_databases() {
  ask_databases "$1" "$2" > "$work/answers-now" || return 1
  EARLIER=$2 awk -F "$tab" '
    BEGIN { while ((getline < ENVIRON["EARLIER"]) > 0) earlier[$2] = $1 }
    $1 == "answers" { print "ok: " $2 " answers"; next }
    $1 == "busy" { print "not checked: every server connection of " $2 " is in use"; next }
    $1 == "silent" && earlier[$2] == "silent" { print "not checked: " $2 " did not answer before either"; next }
    $1 == "silent" || earlier[$2] == "answers" { print "WRONG: " $2 " does not answer"; failed = 1; next }
    { print "not checked: " $2 " does not accept this login" }
    END { exit failed }' "$work/answers-now"
}

# The files

# The process is known from its pidfile, or as the only PgBouncer that was started with this file.
find_process() {
  pidfile=$(setting pidfile)
  case $pidfile in
    /*) candidates=$(cat "$pidfile" 2> /dev/null) || candidates='' ;;
    # BusyBox's grep sees only the first argument.
    *) candidates=$(grep -lF pgbouncer /proc/[0-9]*/cmdline 2> /dev/null | cut -d / -f 3) ;;
  esac
  found=0
  for candidate in $candidates; do
    arguments=$(tr '\0' '\n' 2> /dev/null < "/proc/$candidate/cmdline") || continue
    printf '%s\n' "$arguments" | grep -Eq '(^|/)pgbouncer$' || continue
    printf '%s\n' "$arguments" | grep -qxF -e "$1" || continue
    pid=$candidate found=$((found + 1))
  done
  [ "$found" = 1 ] || pid=''
  [ -n "$start_dir" ] || [ -z "$pid" ] || start_dir=$(readlink "/proc/$pid/cwd" 2> /dev/null) || start_dir=''
}

find_main_file() {
  ini=${INI:-$ini}
  case $ini in
    /*) ;;
    *)
      [ -z "${INI:-}" ] || refuse "INI must be an absolute path"
      if [ -z "$ini" ] || [ -z "$start_dir" ]; then
        refuse "PgBouncer's file is not known by an absolute path. Give that in INI"
      fi
      ini=$start_dir/$ini
      ;;
  esac
  record=$ini.pgcaliper-$plan_id
}

inspect() {
  ini=$(setting conffile)
  find_process "$ini"
  find_main_file
  [ -r "$ini" ] || refuse "$ini cannot be read. Run this as root on PgBouncer's host"
}

# read_files RUNNING PRINT_FILE
read_files() {
  MAIN_FILE=$ini START_DIR=$start_dir EDITS=$edits RUNNING=$1 PRINT_FILE=$2 awk "$ini_awk"
}

# Refuses to overwrite a value, running or saved, that is neither the one before this step nor the one after it.
require_own_values() {
  compare old-or-new before > "$work/compared" || refuse "$(sed -n 's/^WRONG: //p' "$work/compared"). $1"
  problem=$(export KEEP_OTHERS=yes && read_files '' '') || refuse "$problem. $1"
}

ownership() {
  # shellcheck disable=SC2012 # stat is not portable.
  ls -ldn "$1" | awk '{ print $1, $2, $3, $4 }'
}

# stage KIND FILE COMMAND...: leaves a backup and the command's output beside the file, with its owner and mode.
stage() {
  kind=$1
  file=$(readlink -f "$2") || refuse "$2 cannot be found"
  shift 2
  [ -w "${file%/*}/" ] ||
    refuse "this account cannot write ${file%/*}, where the new file and the backup must go. Run this as root"
  printf '%s\t%s\n' "$kind" "$file" >> "$work/staged" || refuse "$work cannot be written"
  if ! { cp -p "$file" "$file.before-$stamp" && cp -p "$file" "$file.new-$stamp" && "$@" > "$file.new-$stamp"; }; then
    refuse "the new $file could not be written. Check the free space"
  fi
  # Not every awk reports a failed write.
  [ "$("$@" | cksum)" = "$(cksum < "$file.new-$stamp")" ] || refuse "the new $file is incomplete. Check the free space"
  [ "$(ownership "$file")" = "$(ownership "$file.new-$stamp")" ] ||
    refuse "a new $file would not have the same owner, mode and links. Run this as root"
  sync "$file.before-$stamp" "$file.new-$stamp" 2> /dev/null || sync
}

stage_edits() {
  while IFS=$tab read -r kind path; do
    stage "$kind" "$path" read_files '' "$path"
  done < "$work/changing"
}

stage_backups() {
  while IFS=$tab read -r kind path backup _; do
    case $kind in
      values | gains-database) stage "$kind" "$path" cat "$backup" ;;
    esac
  done < "$record"
}

# For verify and roll_back: which databases answered, and each file's backup and new checksum.
write_record() {
  cat "$work/answers" || return 1
  while IFS=$tab read -r kind file; do
    printf '%s\t%s\t%s\t%s\n' "$kind" "$file" "$file.before-$stamp" "$(cksum < "$file.new-$stamp")" || return 1
  done < "$work/staged"
}

# A database's new line is not taken out again, since PgBouncer would disconnect its clients.
backups_undo_only_the_plan() {
  [ -r "$record" ] || return 1
  while IFS=$tab read -r kind path backup checksum; do
    case $kind in
      gains-database) return 1 ;;
      values) [ -r "$backup" ] && [ "$(cksum < "$path")" = "$checksum" ] || return 1 ;;
    esac
  done < "$record"
}

files_are_damaged() {
  outcome=0
  read_files '' '' > /dev/null || outcome=$?
  [ "$outcome" = 3 ]
}

replace_files() {
  replacing=yes
  while IFS=$tab read -r _ file; do
    mv -f "$file.new-$stamp" "$file" || fail "$file could not be replaced"
  done < "$work/staged"
}

keep_files() {
  replacing=confirmed
  while IFS=$tab read -r _ file; do
    echo "Changed $file. What it held is in $file.before-$stamp"
  done < "$work/staged"
}

# The steps

no_console="the console did not answer. Give its login in CONSOLE, and its password in PGPASSWORD or the password file"

# replace_and_confirm [SNAPSHOT]: nothing but the planned values may then differ from the snapshot.
replace_and_confirm() {
  replace_files
  reload || fail "PgBouncer could not be reloaded. Use a login from admin_users in CONSOLE"
  snapshot after || fail "the console stopped answering"
  compare new after "${1:-}" || exit 1
  check_databases before "$work/answers" ||
    fail "if that lasts once the files are back, they held an earlier change that had never been loaded"
  keep_files
}

apply() {
  begin
  snapshot before || refuse "$no_console"
  inspect
  reaches_one_process || refuse "$several_processes"
  read_files "$work/before" '' > "$work/changing" || refuse "$(cat "$work/changing")"
  require_own_values 'Assess again'
  ask_databases before /dev/null > "$work/answers" || refuse "$work cannot be written"
  stage_edits
  if [ -s "$work/staged" ]; then
    write_record > "$record" || refuse "$record could not be written. Run this as root, and check the free space"
  fi
  replace_and_confirm before
}

verify() {
  begin
  snapshot now || fail "$no_console"
  reaches_one_process || fail "$several_processes"
  ini=${INI:-$(setting conffile)}
  find_process "$(setting conffile)"
  case $ini in /*) ;; *) ini=$start_dir/$ini ;; esac
  failed=0
  check_databases now "$ini.pgcaliper-$plan_id" || failed=1
  compare new now || failed=1
  if [ ! -r "$ini" ]; then
    echo "not checked: the files, which this account cannot read"
  elif problem=$(read_files '' ''); then
    [ -z "$problem" ] || fail "the files do not hold the new values, so a reload would lose them"
  elif files_are_damaged; then
    fail "PgBouncer could not start again: $problem"
  else
    echo "not checked: the files, because $problem"
  fi
  exit "$failed"
}

# Puts the backups in place whatever the files hold now, and leaves them there.
restore_backups() {
  [ -r "$record" ] || refuse "there is no backup from apply.sh beside $ini"
  stage_backups
  replace_files
  keep_files
}

roll_back() {
  begin
  if ! snapshot before; then
    find_main_file
    [ "${1:-}" = --restore ] || backups_undo_only_the_plan || files_are_damaged || refuse "$no_console"
    restore_backups
    fail "the files are restored, but the console does not answer. Start or reload PgBouncer"
  fi
  inspect
  if [ "${1:-}" = --restore ] || files_are_damaged; then
    restore_backups
    if ! { reload && snapshot after; }; then fail "the files are restored, but PgBouncer could not be reloaded"; fi
    compare restored after || exit 1
    check_databases after "$record" || exit 1
    exit 0
  fi
  reaches_one_process || refuse "$several_processes"
  read_files '' '' > "$work/changing" || refuse "$(cat "$work/changing")"
  require_own_values 'To put back the whole files all the same, run: sh rollback.sh --restore'
  # A rollback may be urgent, so it goes ahead in spite of other changes that were saved and not loaded.
  baseline=before
  if ! pending=$(read_files "$work/before" ''); then
    echo "Note: $pending."
    baseline=''
  fi
  ask_databases before /dev/null > "$work/answers" || refuse "$work cannot be written"
  if backups_undo_only_the_plan; then stage_backups; else stage_edits; fi
  replace_and_confirm "$baseline"
  [ ! -r "$record" ] || check_databases after "$record" > "$work/compared" ||
    fail "the values are back, but $(sed -n 's/^WRONG: //p' "$work/compared").
To put back the whole files as they were before apply.sh, run: sh rollback.sh --restore"
}
