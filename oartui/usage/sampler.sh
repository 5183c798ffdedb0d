# Runs on a job's node, fed to sh on its input. It prints one line at its start, and one for each line that it reads.
# Letters in that line ask for what costs more: g the GPUs, a the processes on them, m shared memory, p each process.
# Set before it: root (empty, but in tests), host, marks, mark_count, control_group and process_group.
# The braces make sh read all of it before any of it runs. It always exits 0, which Slurm counts towards the job.
{
export LC_ALL=C
trap 'exit 0' HUP INT TERM PIPE
trap '' USR1 USR2 ALRM QUIT XCPU # meant for the job
cd "$root/proc" && command -v awk timeout >/dev/null && [ -r uptime ] || { echo "the node lacks /proc or awk"; exit 0; }
hertz=$(getconf CLK_TCK 2>/dev/null || echo 100)
read -r boot <sys/kernel/random/boot_id

raw_facts() {
    stats= statuses= groups= environments=
    for pid in [0-9]*; do
        [ -O "$pid" ] || continue
        stats="$stats $pid/stat" statuses="$statuses $pid/status"
        groups="$groups $pid/cgroup" environments="$environments $pid/environ"
    done
    grep -asH '' uptime $stats ${control_group:+$groups}
    grep -sHE '^Rss(Anon|Shmem):' /dev/null $statuses
    grep -asHzE "^(${marks:+$marks|}OARTUI_SAMPLER=.*|(CUDA|ROCR)_VISIBLE_DEVICES=.*)\$" /dev/null $environments |
        tr '\n\0' ' \n'
}

added_up='
function belongs(pid,   depth) {
    for (depth = 0; pid > 1 && depth < 100; depth++) {
        if (pid in sampler) return 0
        if (pid in grouped || (mark_count && marked[pid] >= mark_count)) return 1
        pid = parent[pid] + 0
    }
    return 0
}
function read_group(   line, word, anonymous, shared) {
    while ((getline line < (folder "/memory.stat")) > 0) {
        split(line, word, " ")
        if (word[1] == "anon" || word[1] == "total_rss") anonymous = word[2]
        if (word[1] == "shmem" || word[1] == "total_shmem") shared = word[2]
        if (word[1] == "hierarchical_memory_limit") limit = word[2]
    }
    if ((getline line < (folder "/memory.max")) > 0) limit = line
    if (anonymous != "") printf "\tgroup=%.0f\tlimit=%s", anonymous + shared, limit
}
function read_shares(   command, line, word, sum) {
    command = "grep -sh ^Pss /dev/null" rollups
    while ((command | getline line) > 0) { split(line, word, " "); sum[word[1]] += word[2] }
    printf "\tshare=%.0f", 1024 * ("Pss_Anon:" in sum ? sum["Pss_Anon:"] + sum["Pss_Shmem:"] : sum["Pss:"])
}
{ pid = $0 + 0; text = substr($0, index($0, ":") + 1) }
/^uptime:/ { at = text + 0; at = sprintf("%.2f", at) }
/^[0-9]+\/stat:.*\) [A-Za-z] / {
    name[pid] = text; sub(/^[0-9]+ \(/, "", name[pid]); sub(/\) [^)]*$/, "", name[pid]); gsub(/[\t\r]/, " ", name[pid])
    sub(/^.*\) /, "", text); split(text, field, " ")
    parent[pid] = field[2]; own[pid] = field[12] + field[13]; reaped[pid] = field[14] + field[15]
    if (process_group && field[3] == process_group) grouped[pid]
}
/^[0-9]+\/status:/ { resident[pid] += $2 * 1024 }
/^[0-9]+\/cgroup:/ && match(text "/", "/(" control_group ")/") {
    grouped[pid]; has_group = 1; path = substr(text, 1, RSTART + RLENGTH - 2)
    if (sub(/^0::/, "", path) && !is_first_version) folder = root "/sys/fs/cgroup" path
    if (sub(/^[0-9]+:memory:/, "", path)) { folder = root "/sys/fs/cgroup/memory" path; is_first_version = 1 }
}
/^[0-9]+\/environ:/ {
    if (text ~ /^OARTUI_SAMPLER=/) sampler[pid]
    else if (text ~ /^[A-Z]+_VISIBLE_DEVICES=/) visible[pid] = substr(text, index(text, "=") + 1)
    else marked[pid]++
}
END {
    for (pid in parent) if (belongs(pid + 0)) {
        count++; ticks += own[pid] + reaped[pid]; memory += resident[pid]; rollups = rollups " " pid "/smaps_rollup"
        if (!first || pid + 0 < first) first = pid + 0
        if (pid in visible) devices[visible[pid]]
        if (asked ~ /[ap]/ && count <= 2000) printf "\tprocess=%d %.0f %.0f %s", pid, own[pid], resident[pid], name[pid]
    }
    printf "\tat=%s\tcount=%d\tfirst=%d\tticks=%.0f\tresident=%.0f\tcertain=%d", at, count, first, ticks, memory, has_group
    for (list in devices) printf "\tvisible=%s", list
    if (folder) read_group()
    if (asked ~ /m/) read_shares()
}'

ask() { printf '\t%s=' "$1"; shift; timeout 4 "$@" 2>/dev/null </dev/null | tr '\t\n' ' ;'; }

gpus() {
    if command -v nvidia-smi >/dev/null; then
        ask nvidia nvidia-smi --format=csv,noheader,nounits \
            --query-gpu=index,uuid,utilization.gpu,memory.used,memory.total,mig.mode.current
        case $1 in *a*) ask users nvidia-smi --format=csv,noheader --query-compute-apps=pid,gpu_uuid ;; esac
    elif command -v rocm-smi >/dev/null; then
        ask amd rocm-smi --showuse --showmeminfo vram --csv
    elif command -v amd-smi >/dev/null; then
        ask amd amd-smi metric --usage --mem-usage --csv
    fi
}

asked=p
while :; do
    figures=$(raw_facts | awk -v asked="$asked" -v root="$root" -v mark_count="$mark_count" \
        -v control_group="$control_group" -v process_group="$process_group" "$added_up")
    case $asked in *g*) figures=$figures$(gpus "$asked") ;; esac
    printf 'oartui-sample\thost=%s\tboot=%s\thertz=%s%s\n' "$host" "$boot" "$hertz" "$figures"
    # A link can die without closing, so silence ends it too.
    asked=$(timeout 90 head -n 1)
    [ -n "$asked" ] || exit 0
done
}
