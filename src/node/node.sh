#!/bin/bash
# The program of a real node's container: `node.sh COMMAND [ARGUMENT...]`. `boot` is its entry point, and kubeling runs
# the other commands in it. It uses only what kind's node image has (images/base/Dockerfile in kind's source).
# components/real-node.ts sets the variables and writes the files that it reads.
set -euo pipefail
shopt -s nullglob
# Pods read these files. The engine's exec may have any umask.
umask 022

readonly FILES=/etc/kubernetes RUN=/run/kubeling DATA=/var/lib/kubeling CACHE=/var/cache/kubeling
readonly ARCHIVES=/kubeling-images SOCKET=/run/containerd/containerd.sock
# The paths in which a hostPath volume may create entries. Reset removes those.
readonly SCRATCH_DIRECTORIES=(/ /home /media /mnt /opt /srv /tmp /var /var/lib /var/log /var/tmp)
export PATH=$RUN/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
export CONTAINERD_NAMESPACE=k8s.io LC_ALL=C

fail() {
  echo "Error: $*" >&2
  exit 1
}

wait_until() {
  until "$@"; do sleep 0.02; done
}

is_rootless() {
  ! grep -qE '^ *0 +0 +4294967295$' /proc/self/uid_map
}

# The kubelet writes these for the whole machine unless it reads these values: setupKernelTunables in
# pkg/kubelet/cm/container_manager_linux.go. Only net/ belongs to the container.
protect_machine() {
  # A user namespace cannot write them, and could not mount a pod's /proc over masked paths.
  if is_rootless; then return; fi
  mount -o remount,bind,ro /sys
  mount --bind /proc/sys /proc/sys
  mount --bind /proc/sys/net /proc/sys/net
  mount -o remount,bind,ro /proc/sys
  local setting
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    echo "${setting#*=}" >"$RUN/${setting//\//.}"
    mount --bind "$RUN/${setting//\//.}" "/proc/sys/${setting%=*}"
  done
}

# On cgroup v2, only a cgroup without processes can pass controllers to its children.
delegate_cgroups() {
  local root=/sys/fs/cgroup controller pid _attempt
  if [[ ! -f $root/cgroup.controllers ]]; then return; fi
  mkdir -p $root/init
  # One of kubeling's commands may enter the container meanwhile.
  for _attempt in {1..50}; do
    for pid in $(<$root/cgroup.procs); do echo "$pid" 2>/dev/null >$root/init/cgroup.procs || true; done
    if echo +memory 2>/dev/null >$root/cgroup.subtree_control; then break; fi
    sleep 0.02
  done
  for controller in $(<$root/cgroup.controllers); do echo "+$controller" >$root/cgroup.subtree_control || true; done
  for controller in cpu memory pids; do
    grep -qw $controller $root/cgroup.subtree_control ||
      fail "the cgroup controller $controller is not delegated to the engine. Set Delegate=yes for its systemd unit."
  done
}

# The back end must be the one that holds the engine's DNS rules.
select_iptables() {
  local mode=nft command
  if ! iptables-nft -t nat -S >/dev/null 2>&1 || [[ $(iptables-legacy-save 2>/dev/null) == *DOCKER_OUTPUT* ]]; then
    mode=legacy
  fi
  for command in ip{,6}tables{,-save,-restore}; do ln -s "/usr/sbin/xtables-$mode-multi" "$RUN/bin/$command"; done
}

select_snapshotter() {
  mkdir -p $CACHE/overlay/{lower,upper,work}
  if mount -t overlay overlay -o "lowerdir=$CACHE/overlay/lower,upperdir=$CACHE/overlay/upper,workdir=$CACHE/overlay/work" $CACHE/overlay/lower; then
    umount $CACHE/overlay/lower
    echo overlayfs
  else
    echo native
  fi
}

# The image's own config needs systemd.
write_containerd_config() {
  select_snapshotter >$RUN/snapshotter
  cat >$RUN/containerd.toml <<TOML
version = 2
[debug]
level = "warn"
[plugins."io.containerd.grpc.v1.cri"]
$(grep -E '^ *sandbox_image *=' /etc/containerd/config.toml)
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".containerd]
snapshotter = "$(<$RUN/snapshotter)"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { SystemdCgroup = false }
TOML
}

# kind's image has kube-proxy and CoreDNS only as images. As processes they start sooner, and no reset restarts them.
extract_program() {
  local name=$1 path=$2 image
  if [[ -x $CACHE/$name ]]; then return; fi
  image=$(ctr images ls -q | grep -E "/$name:" | sed -n 1p) || fail "the node image has no preloaded image of $name."
  mkdir -p "$RUN/$name.image"
  ctr images mount --snapshotter "$(<$RUN/snapshotter)" "$image" "$RUN/$name.image" >/dev/null
  cp "$RUN/$name.image$path" "$CACHE/$name.partial"
  umount "$RUN/$name.image"
  mv "$CACHE/$name.partial" "$CACHE/$name"
}

# Imports the archives that this node has not seen, oldest first.
import_images() {
  local archive flags=()
  # containerd 2 unpacks for another snapshotter only in the client.
  [[ $(<$RUN/snapshotter) == overlayfs ]] || flags=(--local --snapshotter native)
  exec {lock}>$RUN/import.lock
  flock $lock
  for archive in "$ARCHIVES"/*.tar; do
    if [[ -e $CACHE/${archive##*/}.imported ]]; then continue; fi
    ctr images import "${flags[@]}" "$archive" >/dev/null
    touch "$CACHE/${archive##*/}.imported"
  done
  exec {lock}>&-
}

list_images() {
  ctr images ls
}

# Creates and deletes the directories of this node's PersistentVolumes. simulator/local-volumes.ts creates the objects.
watch_volumes() {
  local event
  while true; do
    curl --silent --no-buffer --cacert $FILES/pki/ca.crt --cert "$FILES/pki/$NODE_NAME.agent.crt" --key "$FILES/pki/$NODE_NAME.agent.key" \
      "$APISERVER_URL/api/v1/persistentvolumes?watch=true&labelSelector=kubeling/node%3D$NODE_NAME" |
      while read -r event; do
        [[ $event =~ \"path\":\"($DATA/volumes/[-0-9a-z]+)\" ]] || continue
        if [[ $event != '{"type":"DELETED"'* ]]; then
          mkdir -p -m 777 "${BASH_REMATCH[1]}"
        elif [[ $event == *'"persistentVolumeReclaimPolicy":"Delete"'* ]]; then
          rm -rf "${BASH_REMATCH[1]}"
        fi
      done || true
    sleep 1
  done
}

# Runs the kubelet whenever `connect` asks for it. It returns if the kubelet exits without `halt`.
supervise_kubelet() {
  local gates=() status
  if is_rootless; then gates=(--feature-gates=KubeletInUserNamespace=true); fi
  while read -r <>$RUN/start-kubelet; do
    setsid "$BASH" "$0" watch_volumes &
    echo $! >$RUN/watcher.pid
    kubelet --config=$FILES/kubelet.json --kubeconfig=$FILES/kubeconfig --hostname-override="$NODE_NAME" \
      --node-ip="$(<$RUN/node-ip)" "${gates[@]}" &
    echo $! >$RUN/kubelet.pid
    status=0
    wait $! 2>/dev/null || status=$?
    [[ -e $RUN/halting ]] || fail "the kubelet exited with status $status."
    kill -KILL -- "-$(<$RUN/watcher.pid)" || true
    rm $RUN/kubelet.pid $RUN/halting
  done
}

run_when_connected() {
  read -r <>"$RUN/start-$1"
  GOMAXPROCS=1 "$CACHE/$1" "${@:2}" || fail "$1 exited with status $?."
}

list_scratch_entries() {
  local directory
  for directory in "${SCRATCH_DIRECTORIES[@]}"; do
    if [[ -d $directory ]]; then find "$directory" -mindepth 1 -maxdepth 1 -print0; fi
  done
}

boot() {
  local program
  for program in containerd ctr kubelet iptables-nft ip curl find flock; do
    command -v $program >/dev/null || fail "the node image has no $program. Set nodeImage to an image of kind's layout."
  done
  mkdir -p $RUN/bin $CACHE $DATA/{baseline,volumes} /etc/cni/net.d /var/lib/{cni,containerd,kubelet} /var/log/{pods,containers}
  protect_machine
  mount --make-rshared /
  delegate_cgroups
  write_containerd_config
  containerd --config $RUN/containerd.toml &
  select_iptables
  [[ -s /etc/machine-id ]] || tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
  [[ -e $CACHE/scratch-entries ]] || list_scratch_entries >$CACHE/scratch-entries
  mkfifo $RUN/start-{kubelet,kube-proxy,coredns}
  supervise_kubelet &
  run_when_connected kube-proxy --config=$FILES/kube-proxy.json &
  run_when_connected coredns -quiet -conf $FILES/Corefile &
  wait_until test -S $SOCKET
  extract_program kube-proxy /usr/local/bin/kube-proxy
  extract_program coredns /coredns
  import_images
  touch $RUN/booted
  # The container exits with its first daemon, which kubeling reports as a crash.
  wait -n
  exit 1
}

# Arguments: the pod CIDR and the address of each other node, as CIDR=ADDRESS. It also runs in the gateway's network.
set_routes() {
  local route
  {
    # No pod of a simulated or removed node answers.
    echo "route replace unreachable $POD_SUBNET"
    for route in "$@"; do echo "route replace ${route%=*} via ${route#*=} proto static"; done
    for route in $(ip -4 route show proto static | cut -d ' ' -f 1); do
      [[ " $* " == *" $route="* ]] || echo "route delete $route proto static"
    done
  } | ip -batch -
}

set_up_network() {
  echo 1 >/proc/sys/net/ipv4/ip_forward
  # With a stricter value from the machine, the node would not answer ARP for ptp's gateway address.
  echo 0 >/proc/sys/net/ipv4/conf/all/arp_ignore
  ip address add "$DNS_IP/32" dev lo
  # The `kubernetes` Service has a placeholder as its endpoint. kube-proxy finds its own jump here, and so leaves it last.
  iptables-restore --noflush <<RULES
*nat
:KUBE-SERVICES - [0:0]
:KUBELING-API - [0:0]
-A KUBELING-API -d $API_SERVICE_IP -p tcp --dport 443 -j DNAT --to-destination $APISERVER_ADDRESS
-A KUBELING-API -d $API_ENDPOINT_IP -p tcp --dport ${APISERVER_ADDRESS#*:} -j DNAT --to-destination $APISERVER_ADDRESS
-A PREROUTING -j KUBELING-API
-A OUTPUT -j KUBELING-API
-A PREROUTING -m comment --comment "kubernetes service portals" -j KUBE-SERVICES
-A OUTPUT -m comment --comment "kubernetes service portals" -j KUBE-SERVICES
-A POSTROUTING -s $POD_SUBNET ! -d $POD_SUBNET -m addrtype ! --dst-type LOCAL -j MASQUERADE
COMMIT
RULES
}

write_cni_config() {
  cat >$RUN/cni.json <<JSON
{"cniVersion": "0.4.0", "name": "kubeling", "plugins": [
  {"type": "ptp", "mtu": $(</sys/class/net/eth0/mtu), "ipam":
    {"type": "host-local", "dataDir": "$RUN/ipam", "routes": [{"dst": "0.0.0.0/0"}], "ranges": [[{"subnet": "$POD_CIDR"}]]}},
  {"type": "portmap", "capabilities": {"portMappings": true}}]}
JSON
  # containerd reloads it after a write, and not after a rename.
  local target=/etc/cni/net.d/10-kubeling.conflist
  [[ -e $target && $(<$target) == "$(<$RUN/cni.json)" ]] || cp $RUN/cni.json $target
}

is_serving() {
  curl --silent --fail --output /dev/null "$1"
}

# Sets up the network, and starts what does not run. Arguments: those of `set_routes`.
connect() {
  wait_until test -e $RUN/booted
  exec {lock}>$RUN/command.lock
  flock $lock
  write_cni_config
  set_routes "$@"
  if [[ ! -e $RUN/node-ip ]]; then
    set_up_network
    echo "$NODE_IP" >$RUN/node-ip
    echo >$RUN/start-kube-proxy
    echo >$RUN/start-coredns
  fi
  if [[ $KUBELET == start && ! -e $RUN/kubelet.pid ]]; then
    (umask 077 && echo "$SERVING_CERTIFICATE" >$RUN/serving.pem)
    rm -f $RUN/wiped
    echo >$RUN/start-kubelet
    wait_until test -s $RUN/kubelet.pid
  fi
  if [[ ! -e $RUN/connected ]]; then
    until is_serving http://127.0.0.1:10256/healthz && is_serving http://127.0.0.1:10257/ready; do sleep 0.1; done
    touch $RUN/connected
  fi
}

# Succeeds if kube-proxy has written its rules since it last saw a change.
is_proxy_synced() {
  local name value queued=0 synced=0 pending=0
  while read -r name value; do
    case $name in
      *IPv6*) ;;
      *_last_queued_timestamp_seconds*) printf -v queued %.3f "$value" ;;
      *_last_timestamp_seconds*) printf -v synced %.3f "$value" ;;
      *_changes_pending*) [[ $value == 0 ]] || pending=1 ;;
    esac
  done < <(curl --silent http://127.0.0.1:10249/metrics | grep '^kubeproxy_sync_proxy_rules_')
  ((!pending && 10#${synced/./} >= 10#${queued/./}))
}

wait_for_proxy() {
  wait_until is_proxy_synced
}

list_pod_processes() {
  local root=/sys/fs/cgroup/pids
  if [[ -f /sys/fs/cgroup/cgroup.controllers ]]; then root=/sys/fs/cgroup; fi
  # A cgroup may go at any moment.
  find $root/kubepods -name cgroup.procs -exec cat {} + 2>/dev/null || true
}

signal_pods() {
  local pids
  mapfile -t pids < <(list_pod_processes)
  ((${#pids[@]} > 0)) || return 1
  kill "-$1" "${pids[@]}" 2>/dev/null || true
}

# Kills the kubelet and every pod, as a power failure would.
halt() {
  wait_until test -e $RUN/booted
  exec {lock}>$RUN/command.lock
  flock $lock
  if [[ -e $RUN/kubelet.pid ]]; then
    touch $RUN/halting
    kill -KILL "$(<$RUN/kubelet.pid)"
    wait_until test ! -e $RUN/halting
  fi
  while signal_pods KILL; do sleep 0.02; done
}

# Calls a method of CRI's RuntimeService. The request is empty, or has a sandbox ID in field 1.
call_cri() {
  if (($# == 1)); then printf '\0\0\0\0\0'; else printf '\0\0\0\0\x42\x0a\x40%s' "$2"; fi |
    curl --silent --show-error --max-time 20 --http2-prior-knowledge --unix-socket $SOCKET --data-binary @- --output - \
      --header 'content-type: application/grpc' "http://localhost/runtime.v1.RuntimeService/$1"
}

# An ID is field 1 with a length of 64, which is encoded as a newline and `@`.
list_sandboxes() {
  call_cri ListPodSandbox | { grep -aoE '^@[0-9a-f]{64}' || true; } | cut -c 2-
}

remove_sandboxes() {
  local sandboxes sandbox containers container deadline=$((SECONDS + 5))
  while true; do
    sandboxes=$(list_sandboxes)
    if [[ -n $sandboxes ]]; then
      for sandbox in $sandboxes; do call_cri RemovePodSandbox "$sandbox" >/dev/null & done
      wait
    else
      # containerd is still undoing a call that the kubelet's death has cancelled, or has failed to.
      containers=$(ctr containers ls -q)
      if [[ -z $containers ]]; then return; fi
      if ((SECONDS > deadline)); then
        for container in $containers; do
          ctr tasks rm --force "$container" || true
          ctr containers rm "$container" || true
        done
      fi
      sleep 0.02
    fi
    # A container that was starting may have processes by now.
    signal_pods KILL || true
  done
}

# A cancelled call can leave a shim that no container owns.
kill_shims() {
  local path name
  for path in /proc/[0-9]*/comm; do
    if read -r name 2>/dev/null <"$path" && [[ $name == containerd-shim ]]; then
      kill -KILL "${path//[^0-9]/}" 2>/dev/null || true
    fi
  done
}

# Arguments: a pattern for the mount points. It fails if one stays.
unmount_all() {
  local mounts
  mapfile -t mounts < <(cut -d ' ' -f 5 /proc/self/mountinfo | grep -E "$1" | sort -r)
  if ((${#mounts[@]} > 0)); then umount --lazy --no-canonicalize "${mounts[@]}"; fi
}

# Removes every pod, with its containers, mounts, files and logs.
wipe() {
  halt
  if [[ -e $RUN/wiped ]]; then return; fi
  remove_sandboxes
  kill_shims
  while signal_pods KILL; do sleep 0.02; done
  # containerd may be unmounting these too.
  unmount_all '^/run/(containerd|netns)/' || true
  # A volume's data must not be reachable from the directories that are deleted next.
  unmount_all '^/var/lib/kubelet/'
  rm -rf /var/lib/kubelet/* /var/log/{pods,containers}/*
  touch $RUN/wiped
}

# Copies each volume that has no copy, for `restore_volumes`. The pods are suspended, so a copy is of one moment.
save_volumes() {
  local volume
  trap 'signal_pods CONT || true' EXIT
  for volume in "$DATA"/volumes/*; do
    if [[ -e $DATA/baseline/${volume##*/} ]]; then continue; fi
    signal_pods STOP || true
    rm -rf $DATA/partial
    cp -a --reflink=auto "$volume" $DATA/partial
    mv $DATA/partial "$DATA/baseline/${volume##*/}"
  done
}

# Arguments: `baseline` or `keep`, then the paths that the saved pods and volumes use. Other data is removed.
restore_volumes() {
  local source=$1 entry path
  local -A pristine
  shift
  wipe
  for entry in "$DATA"/volumes/*; do
    [[ $source == keep && " $* " == *" $entry "* ]] || rm -rf "$entry"
  done
  for entry in "$DATA"/baseline/*; do
    path=$DATA/volumes/${entry##*/}
    if [[ ! -e $path && " $* " == *" $path "* ]]; then cp -a --reflink=auto "$entry" "$path"; fi
  done
  while IFS= read -rd '' entry; do pristine[$entry]=1; done <$CACHE/scratch-entries
  while IFS= read -rd '' entry; do
    [[ -n ${pristine[$entry]-} || " $* " == *" $entry"[/\ ]* ]] || rm -rf --one-file-system "$entry"
  done < <(list_scratch_entries)
}

"$@"
