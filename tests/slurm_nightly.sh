#!/usr/bin/env bash
# Starts a one-node Slurm on loopback, in a folder of its own, and runs scripts/nightly --slurm on it.
# Usage: tests/slurm_nightly.sh KBENCH   (as root, with Debian's slurm-wlm)
set -euo pipefail

kbench=$(readlink -f "$1")
nightly=$(readlink -f "$(dirname "$0")/../scripts/nightly")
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
  timeout 200 "$nightly" --dir "my nights" --kbench "$kbench" --commit "$1" --threshold 1000 --slurm 3 \
    --sbatch-flag=--partition=test -- --device cpu --kernel geglu --iters 2 --rounds 2 --dims D=8 "$2"
}

night first R=1:7
[[ $(grep -c '"status":"ok"' "my nights"/runs/*-first/result.json) == 7 && -s "my nights/report.html" ]]

# A row that has gone missing must come back through Slurm as a regression.
verdict=0
night second R=1:6 || verdict=$?
[[ $verdict == 4 && $(<"my nights/last-good") == *-first ]]
echo "slurm: both nights gave the right verdict"
