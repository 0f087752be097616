#!/usr/bin/env bash
# Starts a one-node Slurm on loopback, in a folder of its own, and runs kbench nightly --slurm on it.
# Usage: tests/slurm_nightly.sh KBENCH_FAKE   (as root, with Debian's slurm-wlm)
set -euo pipefail

kbench=$(readlink -f "$1")
work=$(mktemp -d)
daemons=()
trap 'status=$?; ((status == 0)) || tail -n 5 "$work"/*.log; kill "${daemons[@]}"; wait; rm -rf "$work"' EXIT
chmod 755 "$work"
cd "$work"
mkdir state spool

node=$(hostname -s)
export SLURM_CONF=$work/slurm.conf
cat >slurm.conf <<END
ClusterName=kbench
SlurmctldHost=$node(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MailProg=/bin/true
NodeName=$node NodeAddr=127.0.0.1 CPUs=3
PartitionName=test Nodes=$node Default=YES State=UP
END

(umask 077 && head -c 128 /dev/urandom >munge.key)
munged --foreground --force "--key-file=$work/munge.key" "--socket=$work/munge.socket" \
  "--pid-file=$work/munged.pid" "--seed-file=$work/munged.seed" 2>munged.log &
daemons+=($!)
timeout 10 bash -c 'until [[ -S munge.socket ]]; do sleep 0.1; done'
slurmctld -D 2>slurmctld.log &
daemons+=($!)
slurmd -D 2>slurmd.log &
daemons+=($!)
timeout 60 bash -c 'until sinfo --noheader --format=%t 2>/dev/null | grep -qx idle; do sleep 0.5; done'

night() {
  timeout 200 "$kbench" nightly --dir "my nights" --commit "$1" --threshold 1000 --slurm 3 \
    --sbatch-flag=--partition=test -- --iters 2 --rounds 2 "${@:2}"
}

wait_for() { timeout 60 bash -c "until $1; do sleep 0.1; done"; }

# Takes the exit status that the night started last must have.
ends_with() {
  local verdict=0
  wait $! || verdict=$?
  ((verdict == $1))
}

night first --dims N=1:7
[[ $(grep -o '"status":"ok"' "my nights"/runs/*-first/result.json | wc -l) == 7 && -s "my nights/report.html" ]]

# A row that has gone missing must come back through Slurm as a regression.
night second --dims N=1:6 &
ends_with 4

night nothing --dims N=1:7 --impl picky &
ends_with 3
[[ $(<"my nights/last-good") == *-first ]]

# Only the second shard has a row that hangs, so the other two finish before the array is cancelled.
cancelled=(cancelled --dims N=8 --impl 'tuned,hangs,reference' --timeout 10)
night "${cancelled[@]}" &
wait_for 'compgen -G "my nights/runs/*-cancelled/shard-1.status" && compgen -G "my nights/runs/*-cancelled/shard-3.status"'
scancel --name=kbench
ends_with 130
night "${cancelled[@]}" &
ends_with 4
grep -q '1 rows are done, and 0 remain' "my nights"/runs/*-cancelled/shard-1.log

night unmerged --dims N=9 --impl hangs &
wait_for 'squeue --noheader --name=kbench-merge | grep -q .'
scancel --name=kbench-merge
ends_with 130
wait_for '! squeue --noheader | grep -q .'
[[ $(<"my nights/last-good") == *-first ]]
echo "slurm: every night gave the right verdict"
