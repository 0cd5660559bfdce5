#!/bin/bash
# A conventional start of one node with kubeadm, as the baseline of real-nodes.ts. It ends when a first pod runs. It has
# no systemd, kube-proxy, CoreDNS or CNI pod to wait for, so it is faster than kind.
set -euo pipefail
export PATH=/run/kubeling/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin
mkdir -p /run/kubeling/bin /etc/cni/net.d
for step in protect_machine delegate_cgroups write_containerd_config select_iptables; do bash /node.sh $step; done
mount --make-rshared /
POD_CIDR=10.244.0.0/24 bash /node.sh write_cni_config
containerd --config /run/kubeling/containerd.toml &

until [[ -S /run/containerd/containerd.sock ]]; do sleep 0.02; done
ETCD_TAG=$(ctr -n k8s.io images ls -q | sed -n 's|^registry.k8s.io/etcd:||p')

cat >/run/kubeadm.yaml <<YAML
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
nodeRegistration: { taints: [] }
skipPhases: [preflight, addon]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v$KUBE_VERSION
etcd: { local: { imageTag: $ETCD_TAG } }
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
failSwapOn: false
oomScoreAdj: 0
evictionHard: { memory.available: 1Mi }
imageGCHighThresholdPercent: 100
YAML

# kind's unit file restarts the kubelet every second until kubeadm has written its config.
while true; do
  kubelet --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml || sleep 1
done &
kubeadm init --config /run/kubeadm.yaml

export KUBECONFIG=/etc/kubernetes/admin.conf
until kubectl run first --image="$POD_IMAGE"; do sleep 0.1; done
kubectl wait pod/first --for=condition=Ready --timeout=5m
