#!/bin/sh
# `credence fit` and `identify` under mpirun. Usage: command_line.sh MPIRUN CREDENCE
set -eux
mpirun=$1 credence=$2
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
awk 'BEGIN { print "x,y"; for (i = 0; i < 200; i++) print i / 100 "," sin(i / 30) + (i % 7) / 50 }' >data.csv
set -- fit data.csv --target y --hidden 4 --temperature 1 --threads 1 --backend cpu --json

# One rank prints and saves.
"$mpirun" -n 2 "$credence" "$@" --steps 1500 -o whole >output
test "$(grep -c '"finished":true' output)" = 1

# A signal to one rank, which is not the one that saves, stops both. The fit then resumes to the same bytes.
# shellcheck disable=SC2016
"$mpirun" -n 2 sh -c 'echo $$ >pid.$PMIX_RANK; exec "$@"' sh \
  "$credence" "$@" --steps 1500 -o stopped --checkpoint-every 1e-9 >output &
while [ ! -e stopped ] && kill -0 $!; do sleep 0.01; done
kill -TERM "$(cat pid.1)"
wait $! && exit 1
grep '"finished":false' output
"$mpirun" -n 2 "$credence" "$@" --steps 1500 -o stopped --resume
cmp whole stopped

# Bad input that only the first rank meets ends the other too, with the message and the status.
status=0
"$mpirun" -n 2 "$credence" "$@" --steps 10 -o missing/model 2>errors || status=$?
test $status = 2
grep 'error on rank 0: .*missing' errors

# As another program's child it runs alone, unless it is told to join.
"$mpirun" -n 2 sh -c 'CREDENCE_MPI=1 timeout 100 "$@"; true' sh "$credence" "$@" --steps 10 -o wrapped >output
test "$(grep -c '"finished":true' output)" = 1
"$mpirun" -n 2 awk -v command="'$credence' $* --steps 10" \
  'BEGIN { exit system(command " -o child." ENVIRON["PMIX_RANK"]) }' 2>errors
cmp child.0 child.1
grep 'running alone' errors
"$mpirun" -n 2 env CREDENCE_MPI=0 "$credence" "$@" --steps 10 -o opted-out >output
test "$(grep -c '"finished":true' output)" = 2

# `identify` shares whole candidates, so two ranks write the bytes that one process does.
awk 'BEGIN { print "u,y"; for (i = 0; i < 200; i++) { u = sin(i * i); print u "," y + cos(i * i * i) / 100; y = 0.8 * y + u } }' >log.csv
set -- identify log.csv --obs y --action u --states 1 --hidden 2 --threads 1 --backend cpu
"$credence" "$@" -o alone
"$mpirun" -n 2 "$credence" "$@" -o shared
cmp alone shared
