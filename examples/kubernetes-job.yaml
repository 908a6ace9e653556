# One task in a jail, in a pod that meets the "restricted" security standard. The image
# needs your toolchain, git and the package agent-supervisor; the node needs Landlock.
apiVersion: batch/v1
kind: Job
metadata:
  name: agent-task
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 3600
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: task
          image: images.example.com/team/toolchain:1
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            limits: {cpu: "2", memory: 4Gi}
          env:
            - name: HOME
              value: /scratch/home
            - name: REPOSITORY
              value: https://git.example.com/team/project.git
            - name: GH_TOKEN
              valueFrom:
                secretKeyRef: {name: agent-tokens, key: github}
          command: [sh, -ec]
          args:
            - |
              mkdir -p "$HOME/.config/supervisor"
              printf '[secrets.GH_TOKEN]\nenv = "GH_TOKEN"\n' > "$HOME/.config/supervisor/config.toml"
              git clone -q "$REPOSITORY" "$HOME/project"
              cd "$HOME/project"
              trap 'supervisor log --summary --session all' EXIT
              supervisor run --policy ci --allow-host @registries --secret GH_TOKEN@api.github.com -- make test
          volumeMounts:
            - {name: scratch, mountPath: /scratch}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: scratch, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
