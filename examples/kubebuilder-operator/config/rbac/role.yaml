apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: manager-role }
rules:
  - { apiGroups: [example.com], resources: [backups], verbs: [list, watch] }
  - { apiGroups: [example.com], resources: [backups/status], verbs: [patch] }
  - { apiGroups: [batch], resources: [cronjobs], verbs: [create, patch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: manager-rolebinding }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: manager-role }
subjects: [{ kind: ServiceAccount, name: controller-manager, namespace: system }]
