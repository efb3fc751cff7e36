# shellcheck shell=sh
# The recording. It is one gzip file to which each sample is added whole, so it can be read whenever this stops.
: "${folder:?}" "${origin:?}" "${work:?}"
seconds='@SECONDS@' every='@EVERY@'
most_kb='@MOST_KB@' most_unpacked_kb='@MOST_UNPACKED_KB@' pooler_kb='@POOLER_KB@'
most_buffers='@MOST_BUFFERS@' buffers_per_second='@BUFFERS_PER_SECOND@' most_listings='@MOST_LISTINGS@'
most_listed_pages='@MOST_LISTED_PAGES@'
longest_retry='@LONGEST_RETRY@' stall_seconds='@STALL_SECONDS@' console_retry='@CONSOLE_RETRY@'
blocking_interval='@BLOCKING_INTERVAL@' writers_interval='@WRITERS_INTERVAL@'
usage_interval='@USAGE_INTERVAL@' usage_per_second='@USAGE_PER_SECOND@'
recording=$folder/pgcaliper-recording-$(date +%Y%m%d-%H%M%S).gz
[ ! -e "$recording" ] || recording=${recording%.gz}-$$.gz
# shellcheck disable=SC2034  # The SQL of the readings uses it.
schema=':"schema"'
on_host=$postmaster scratch='@SCRATCH@'

# If the file has been moved or removed, a new one is begun.
begin() { [ -s "$recording" ] || printf '%s\n' "$opening" | gzip -c >> "$recording"; }
keep() { begin && gzip -c >> "$recording"; }

finish() {
  printf '@@ end\n%s\n' "$1" | keep
  echo "Send this file: $recording"
  exit
}

# Stops at the cap, or when the disk has less than 2 GB left (a tenth of it, if that is less).
check_room() {
  begin || finish disk
  [ "$(($(wc -c < "$recording") / 1024))" -lt "$most_kb" ] || finish cap
  df -Pk "$folder/" | awk 'END { exit !($4 > 2097152 || $4 > $2 / 10) }' || finish disk
}

# A cleaner of temporary files may remove the work folder. Another account could then take its name, so it gets a new one.
check_work_folder() {
  [ ! -e ready ] || return 0
  hang_up; leave_console
  fresh=$(cd "$origin" && { mktemp -d 2>/dev/null || mktemp -d "$folder/tmp.XXXXXXXXXX"; }) || return
  fresh=$(cd "$origin" && CDPATH='' cd "$fresh" && pwd) || return
  rm -rf "$work"
  work=$fresh
  mkdir "$work/pgcaliper" && cd "$work/pgcaliper" && true > ready
}

# await DESCRIPTOR PID SECONDS: waits until that psql says that it is done. A stopped backend never times out by
# itself, so a psql that stays silent is ended. Errors are hidden, as bash reports each job that a signal ends.
await() {
  sleep "$(($3 + stall_seconds))" > /dev/null 2>&1 3>&- 5>&- 7>&- &
  timer=$!
  # If this script has been killed meanwhile, the timer's process id may be another program's by now.
  # Any other signal could make a child that bash has just forked run the EXIT trap.
  { read -r reply <&"$1"; kill -0 $$ && kill -KILL "$timer"; [ "$reply" = 'done' ]; } > /dev/null 2>&1 3>&- 5>&- 7>&- &
  reader=$!
  if wait "$timer"; then
    kill -KILL "$reader" "$2"
    wait "$reader" "$2"
    stalled=yes
    return 1
  fi
  wait "$reader"
} 2>/dev/null

# One psql stays connected. It takes its commands on descriptor 3, and says on 4 when it has carried them out.
tell() { limit=$1; shift; printf '%s\n' "$@" '\o' '\echo done' >&3 2>/dev/null && await 4 "$psql" "$limit"; }
hang_up() { exec 3>&- 4<&-; connected=''; }

# log_in DATABASE PSQL_OPTION...: an empty name stands for the database that the options lead to.
log_in() {
  hang_up
  other=$1; shift
  rm -f commands replies; mkfifo commands replies || return
  (cd "$origin" && exec psql -XAtqw -v "work=$work/pgcaliper" "$@" -f -) \
    < commands > replies 2> "$errors" 5>&- 6<&- 7>&- &
  psql=$!
  command exec 3> commands 4< replies || return
  tell "$((3 * PGCONNECT_TIMEOUT))" "${other:+\\connect \"$other\"}" '\set VERBOSITY verbose' '\cd :work' \
    "\\pset fieldsep '\\n'"
}

# Whether the errors in a file show a refused login, which must not be tried again: that could lock the account.
# In every language, the server's refusal names the role.
refused() {
  grep -qsE 'authentication failed|no password supplied|FATAL:  not allowed' "$1" ||
    grep -sv -e pg_hba.conf -e 'too many' -e 'database "' "$1" | sed -n 's/^[^ ].*:  \([^0-9]\)/\1/p' |
      grep -qwF -e "$role"
}

# Runs readings in one read-only, time-limited transaction, and leaves their answers in a file.
ask() {
  tell "${2:-5}" '\o answers' \
    "BEGIN READ ONLY\; SET LOCAL statement_timeout = '${2:-5}s'\; SET LOCAL lock_timeout = '1s'\;" \
    'SET LOCAL search_path = pg_catalog;' "SELECT '@@ clock', extract(epoch FROM clock_timestamp())$1;" 'COMMIT;'
}

# Whether the last error was a timeout, a recovery conflict or a lack of resources.
transient() { grep -sE ':  [0-9A-Z]{5}: ' "$errors" | tail -n 1 | grep -qE ':  (57014|55P03|40...|53...): '; }

# Prints a reading as `ask` takes it. `tried` leaves it out if the server refuses it, so that its log stays clean.
reading() { printf ", '@@ %s', (%s)" "$1" "$(cat)"; }
tried() {
  part=$(reading "$1")
  ask "$part" && { [ -s answers ] || transient; } && printf '%s' "$part"
}

# What differs between versions.
dialect() {
@DIALECT@
}

every_sample() {
@EVERY_SAMPLE@
  printf '%s' ", '@@ own_time', extract(epoch FROM clock_timestamp() - statement_timestamp())"
}

with_processes() {
@WITH_PROCESSES@
}

blocking() {
@BLOCKING@
}

server_pids() {
@SERVER_PIDS@
}

writer_access() {
@WRITER_ACCESS@
}

temporary_files() {
@TEMPORARY_FILES@
}

statements() {
@STATEMENTS@
}

backend_wal() {
@BACKEND_WAL@
}

# Chooses the readings of who writes temporary files and WAL that this role may take.
choose_writers() {
  ask "$(writer_access)" || return
  access=$(cat answers)
  case $access in *'"temporary_files" : true'*) sample=$(temporary_files)$sample ;; esac
  # shellcheck disable=SC2030  # This schema is for these readings alone.
  writers=$(
    backend_wal
    schema=$(printf '%s\n' "$access" | sed -n 's/.*"schema" : "\([A-Za-z0-9_-]*\)".*/\1/p')
    [ -z "$schema" ] || statements
  )
  writers_due=0
}

# The wait grows with the time that the reading took, and with its size.
read_writers() {
  [ -n "$writers" ] && [ "$now" -ge "$writers_due" ] || return 0
  ask "$writers" || return
  [ -s answers ] || transient || writers=''
  cat answers
  took=$(sed -n 's/.*"seconds" : \([0-9.]*\)}$/\1/p' answers | awk '{ printf "%d", ($1 > 0.6 ? 600 : $1 * 1000) }')
  writers_due=$((now + writers_interval + ${took:-0} + $(wc -c < answers) / 200))
}

cache_access() {
@CACHE_ACCESS@
}

locked_databases() {
@LOCKED_DATABASES@
}

# shellcheck disable=SC2031  # It means the schema that is set at the top.
pages() {
@PAGES@
}

relations() {
@RELATIONS@
}

connect() {
  if ! log_in '' "$@"; then
    refused errors.txt || return 1
    echo "The login was refused, so the recording ends: $(head -n 1 errors.txt)" >&2
    finish refused
  fi
  ask ", current_setting('server_version_num'), pg_backend_pid(), current_database(),
    (SELECT setting FROM pg_settings WHERE name = 'shared_buffers')" || return
  { read -r _; read -r _; read -r version; read -r backend; read -r own_database; read -r buffers; } < answers || return
  dialect
  sample=$(every_sample) clients=$(with_processes) pid_list=$(server_pids)
  choose_writers || return
  ask '' || return
  connected=yes postmaster='' files='' processes_due=0 usage_due=0 names_due=0
  if [ -n "$on_host" ]; then
    postmaster=$(awk '$2 ~ /^\((edb-)?post(gres|master)\)$/ { print $4 }' "/proc/$backend/stat" 2>/dev/null)
  fi
  if [ -n "$postmaster" ]; then
    files='@HOST_FILES@'
    cgroup=$(cgroups | while read -r each; do
      [ ! -r "$each/memory.events" ] && [ ! -r "$each/memory.oom_control" ] || printf '%s\n' "$each"
    done | tail -n 1)
  fi
  # Listing the cache takes time and memory in proportion to its size, so a large one is listed seldom, or not at all.
  listed_pages=$((buffers < most_listed_pages ? buffers : most_listed_pages))
  soonest=$((1 + (buffers + listed_pages) / buffers_per_second)) cache_every=$((1 + seconds / most_listings))
  cache=wanted cache_due=$((now + soonest - 1)) paired='' retry=1
  [ "$version" -ge 100000 ] || cache=''
}

# in_database NAME FUNCTION PSQL_OPTION...: runs the function there. No connection to another database is kept, because
# an idle one makes DROP DATABASE and CREATE DATABASE ... TEMPLATE fail. While either runs, a login would have to wait.
in_database() {
  [ "$1" != "$own_database" ] || { "$2"; return; }
  [ -z "$no_more_logins" ] && ask "$(locked_databases)" && [ -s answers ] && ! grep -qF "\"$1\"" answers || return
  (
    name=$1 action=$2 errors=other_errors.txt; shift 2
    log_in "$name" "$@" || { refused "$errors" && exit 77; exit 1; }
    printf '@@ own_logins\n2\n'
    "$action"
  )
  case $? in 0) return 0 ;; 77) no_more_logins=yes ;; esac
  return 1
}

# Says whether pg_buffercache can be read in this database, and how many relations that has.
look_for_extension() {
  ask "$(cache_access), '@@ relation_count',
    (SELECT greatest(reltuples, 0)::bigint FROM pg_class WHERE oid = 'pg_class'::regclass), '@@ listable',
    EXISTS (SELECT 1 FROM pg_proc WHERE proname = 'pg_buffercache_pages' AND has_function_privilege(oid, 'EXECUTE')
                                    AND has_schema_privilege(pronamespace, 'USAGE'))" && [ -s answers ] && cat answers
}

# Finds the busiest database that has pg_buffercache. It fails if a database that might have it did not answer.
find_cache() {
  ask ", (SELECT string_agg(datname, ' ') FROM (SELECT datname FROM pg_database
    WHERE datallowconn AND NOT datistemplate AND datname ~ '^[A-Za-z0-9_][A-Za-z0-9_.-]*\$' AND datname !~ '^$scratch'
      AND datname NOT IN (@SYSTEM_DATABASES@)
      AND has_database_privilege(oid, 'CONNECT')
    ORDER BY pg_stat_get_db_blocks_fetched(oid) DESC LIMIT 20) AS busiest)" && [ -s answers ] || return
  busiest=$(sed -n 3p answers) unanswered=''
  for database in $busiest "$own_database"; do
    in_database "$database" look_for_extension "$@" > found || unanswered=yes
    sed -n '/^@@ own_logins$/{N;p;}' found
    [ "$(tail -n 1 found)" != t ] || { cache=found; break; }
  done
  sed '/^@@ own_logins$/{N;d;}' found
  tables=$(sed -n '/^@@ relation_count$/{n;p;}' found)
  [ "$cache" = found ] || { [ -z "$unanswered" ] && cache=''; }
}

# Prints the memory that is available, in kB: on the host, and under the limit of each of the postmaster's cgroups.
available_memory() {
  awk '/^MemAvailable:/ { print $2 }' /proc/meminfo
  cgroups | while read -r each; do
    limit=$(cat "$each/memory.max" "$each/memory.limit_in_bytes" 2>/dev/null)
    used=$(cat "$each/memory.current" "$each/memory.usage_in_bytes" 2>/dev/null)
    case $limit in '' | *[!0-9]*) continue ;; esac
    grep -sE '^(total_)?(in)?active_file ' "$each/memory.stat" | awk -v limit="$limit" -v used="${used:-0}" '
      { if (/^total_/) total += $2; else own += $2 }
      END { printf "%.0f\n", (limit - used + (total > own ? total : own)) / 1024 }'
  done
}

memory_is_short() {
  [ -n "$postmaster" ] && available_memory | awk -v needed="$((buffers * 2 / 3))" '$1 < needed { n++ } END { exit !n }'
}

# A small cache is listed twice, a moment apart.
list_cache() {
  tell 5 "BEGIN READ ONLY\; SET LOCAL lock_timeout = '1s';" \
    "SELECT nspname AS schema FROM pg_catalog.pg_extension JOIN pg_catalog.pg_namespace n ON n.oid = extnamespace
     WHERE extname = 'pg_buffercache' \\gset" 'COMMIT;' || return
  listing=$(pages)
  ask "$listing" 30 && [ -s answers ] && cat answers || return
  if [ "$soonest" -eq 1 ]; then
    sleep 0.1 2>/dev/null
    ask "$listing" && sed 's/^@@ pages$/@@ pages_again/' answers
  fi
  [ "$now" -lt "$names_due" ] || list_relations
  return 0
}

# A snapshot that fails is skipped. The wait doubles with each failure in a row, as each is an error in the log.
skip_snapshot() {
  printf '@@ pages_refused\n"%s"\n' "$1"
  # One that ran into its time limit was costly.
  [ "$(($(date +%s) - now))" -lt 30 ] || retry=$((4 * longest_retry))
  cache_due=$((now + retry)) retry=$((2 * retry < longest_retry ? 2 * retry : longest_retry))
}

# Snapshots come in close pairs: those of a large cache as soon as their cost allows.
snapshot_cache() {
  if [ "$cache" = wanted ] && ! find_cache "$@"; then
    skip_snapshot 'pg_buffercache is in no database that could be reached'
  elif [ -z "$cache" ] || [ "$buffers" -gt "$most_buffers" ]; then
    cache=''
  elif memory_is_short; then
    skip_snapshot 'too little memory was available, on the host or under the memory limit'
  elif ! in_database "$database" list_cache "$@"; then
    cache=wanted
    skip_snapshot 'each attempt failed or ran into a lock'
  else
    retry=1
    [ "$now" -lt "$names_due" ] || names_due=$((now + 5 + ${tables:-0} / 500))
    if [ "$soonest" -eq 1 ]; then
      cache_due=$((now + (cache_every > 2 ? cache_every : 2)))
    elif [ -z "$paired" ]; then
      paired=yes cache_due=$((now + soonest))
    else
      paired='' cache_due=$((now + (cache_every > soonest ? cache_every : soonest)))
    fi
  fi
}

list_relations() { ask "$(relations)" && cat answers; }

# Where no snapshot can be taken, the relations that are being read still bound the working set.
read_relations() {
  [ "$version" -ge 100000 ] && [ "$now" -ge "$names_due" ] || return 0
  names_due=$((now + 5 + ${tables:-0} / 500 + cache_every))
  in_database "${busiest%% *}" list_relations "$@"
}

# Adds up the page tables of this cluster's processes, and the private memory of its client backends.
processes() {
  echo '@@ process_totals'
  grep -HsE '^(PPid|VmPTE|RssAnon):' /proc/[0-9]*/status |
    awk -F '[/:]' -v postmaster="$postmaster" -v clients="$(sed -n '/^@@ client_pids/{n;p;}' answers)" '
      BEGIN { count = split(clients, pids, /[^0-9]+/); for (i = 1; i <= count; i++) client[pids[i]] = 1 }
      $5 == "PPid" && ($6 + 0 == postmaster || $3 == postmaster) { ours[$3] = 1 }
      $5 == "VmPTE" && $3 in ours { tables += $6 }
      $5 == "RssAnon" && $3 in ours && $3 in client { private += $6; backends++ }
      END { printf "{\"page_tables\": %.0f, \"private_memory\": %.0f, \"backends_measured\": %d}\n",
            tables * 1024, private * 1024, backends }'
}

# Adds up the CPU time and, where this account may read it, the I/O of the cluster's processes. The postmaster's include
# those of ended backends. It comes first, so that a backend that ends meanwhile is not counted twice.
process_usage() {
  # shellcheck disable=SC2046  # It is a list of numbers.
  set -- $(sed -n '/^@@ server_pids$/{n;s/[^0-9]/ /g;p;}' answers)
  [ "$#" -gt 0 ] || return 0
  usage_due=$((now + ($# / usage_per_second > usage_interval ? $# / usage_per_second : usage_interval)))
  paths=''
  for pid in "$postmaster" "$@"; do paths="$paths /proc/$pid/stat /proc/$pid/io"; done
  echo '@@ process_usage'
  # shellcheck disable=SC2086  # $paths is a list.
  grep -hsE '^([0-9]+ \((edb-)?post(gres|master)\)|read_bytes:|write_bytes:) ' $paths | awk -v postmaster="$postmaster" '
    $1 == postmaster { seen = 1 }
    $1 == "read_bytes:" { io = 1; fetched += $2; next }
    $1 == "write_bytes:" { written += $2; next }
    { ticks += $14 + $15 + $16 + $17; faults += $10 + $11 }
    END { if (!seen) exit
          printf "{\"ticks\": %.0f, \"page_faults\": %.0f", ticks, faults
          if (io) printf ", \"read_bytes\": %.0f, \"write_bytes\": %.0f", fetched, written
          print "}" }'
}

leave_console() { exec 5>&- 6<&-; at_console=''; }

# A second psql stays on the pooler's console, on descriptors 5 and 6. It logs in at most once a minute.
read_pooler() {
  if [ -z "$at_console" ]; then
    [ "$now" -ge "$console_due" ] && rm -f shows shown && mkfifo shows shown || return
    (console) < shows > shown 2> console_errors.txt 3>&- 4<&- 7>&- &
    console_psql=$!
    command exec 5> shows 6< shown || return
    at_console=yes console_due=$((now + console_retry))
  fi
  if ! { printf '%s\n' '\cd :work' '\o pools' @POOLER_SAMPLE@ '\o' '\echo done' >&5 2>/dev/null &&
    await 6 "$console_psql" 5; }; then
    leave_console
    ! refused console_errors.txt || { with_pooler=''; echo '@@ pooler_refused'; }
    return
  fi
  cat pools
  # Thousands of pools would fill the recording early, so they are read less often. A rate takes two samples in a row.
  if [ -z "$pair_began" ]; then
    pair_began=$now
  else
    pooler_due=$((pair_began + 2 * $(wc -c < pools) * seconds / 1024 / pooler_kb)) pair_began=''
  fi
}

# Who blocks whom is asked only when the sample saw a lock wait, and seldom.
follow_lock_waits() {
  [ "$now" -ge "$blocking_due" ] && [ "$version" -ge 90600 ] && grep -q '"Lock:' answers || return 0
  blocking_due=$((now + blocking_interval))
  ask "$(blocking)" && cat answers
}

take_sample() {
  slow='' usage=''
  [ -z "$postmaster" ] || [ "$now" -lt "$usage_due" ] || usage=$pid_list
  if [ -n "$postmaster" ] && [ "$now" -ge "$processes_due" ]; then
    slow=$clients processes_due=$((now + 5 + $(set -- /proc/[0-9]*; echo $#) / 20))
  fi
  { [ -z "$with_pooler" ] || [ "$now" -lt "$pooler_due" ] || read_pooler; true; } > at_pooler || return
  ask "$sample$usage$slow" || return
  {
    echo '@@ sample'
    sed '/^@@ server_pids$/{N;d;}' answers at_pooler
    if [ -n "$files" ]; then
      echo '@@ host'
      # shellcheck disable=SC2086  # $files is a list.
      grep -HsE '@HOST_LINES@' $files \
        ${cgroup:+@CGROUP_FILES@}
    fi
    [ -z "$usage" ] || process_usage
    [ -z "$slow" ] || processes
    follow_lock_waits
    read_writers
    [ -z "$cache" ] || [ "$now" -lt "$cache_due" ] || snapshot_cache "$@"
    [ -n "$cache" ] || read_relations "$@"
    true
  } > this_sample || return
  size=$(wc -c < this_sample) || return
  unpacked_kb=$((unpacked_kb + size / 1024 + 1))
  [ "$unpacked_kb" -lt "$most_unpacked_kb" ] || finish cap
  keep < this_sample || { [ -e this_sample ] && finish disk; }
}

role=$(cat role.txt) errors=errors.txt with_pooler=''
[ ! -s pooler_pools.txt ] || with_pooler=yes
opening=$(
  printf '%s\n' '@HEADING@' '@@ every' "$every"
  for file in *; do echo "@@ file $file"; cat "$file"; echo; done
)
begin || exit
echo "Recording for $seconds seconds into $recording"
echo 'You can log out. To stop early, press Ctrl-C, or run: kill' "$$"
# The script's own output is kept on descriptor 7, since a signal can come while a sample is being written.
exec 7>&1
trap '' HUP PIPE
trap 'finish stopped >&7' INT TERM
true > ready
now=$(date +%s); end=$((now + seconds))
room_due=0 blocking_due=0 console_due=0 pooler_due=0 unpacked_kb=0 stall_pause=1
connected='' at_console='' pair_began='' no_more_logins='' lost=''
while :; do
  if [ "$now" -ge "$room_due" ]; then check_room; room_due=$((now + 10)); fi
  pause=$every stalled=''
  if check_work_folder && { [ -n "$connected" ] || connect "$@"; } && take_sample "$@"; then
    lost='' stall_pause=1
  else
    hang_up
    [ -n "$lost" ] || printf '@@ gap\n%s\n' "$now" | keep
    # The longer the server stays away, the less often it is asked.
    lost=${lost:-$now}; pause=$((every + (now - lost > 600 ? 60 : (now - lost) / 10)))
    # A backend that hangs keeps its connection slot, so few are risked.
    if [ -n "$stalled" ]; then
      pause=$stall_pause stall_pause=$((stall_pause < 900 ? 4 * stall_pause : 3600))
      [ "$((now + pause))" -le "$end" ] || finish complete
    fi
  fi
  [ "$now" -lt "$end" ] || finish complete
  sleep "$pause" > /dev/null 2>&1 3>&- 5>&- 7>&- & wait $!
  now=$(date +%s)
done
