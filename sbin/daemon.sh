# Sourced by the start and stop scripts: finds the name and the files of the server that the arguments mean.
# The variables are those of Spark's scripts.

home=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

name=
previous=
for argument; do
  case $previous,$argument in
    --name,*) name=$argument ;;
    *,--name=*) name=${argument#--name=} ;;
  esac
  previous=$argument
done

instance=firesteel-${SPARK_IDENT_STRING:-$(id -un)}-${name:-thriftserver}
instance=${instance//[^[:alnum:]._-]/_}
log_dir=${SPARK_LOG_DIR:-$home/logs}
log_file=$log_dir/$instance.out
pid_file=${SPARK_PID_DIR:-$home/logs}/$instance.pid

# A file left by a crash may name a process id that something else has by now.
is_running() {
  [[ -s $pid_file ]] && pid=$(<"$pid_file") && [[ $(ps -ww -o args= -p "$pid") == *firesteel*\ serve* ]]
}
