# Takes 20 steps, and carries on from where it was stopped.
#
#   holdfast run -f examples/checkpoint.yaml --sandbox --churn --logs
#
# The sandbox's nodes share their hostPath volumes. On a real cluster, use a claim that any node can mount.
apiVersion: holdfast.dev/v1
kind: Run
metadata:
  name: steps
spec:
  retries:
    failures: 0
  progress:
    checkpointPattern: '^saved' # Work before such a line does not count as lost.
  roles:
    - name: worker
      template:
        spec:
          terminationGracePeriodSeconds: 30 # One step and one save must fit in this.
          containers:
            - name: main
              image: busybox:1.36
              workingDir: /checkpoints
              command:
                - sh
                - -c
                - |
                  trap 'stopping=yes' TERM
                  file=step-$HOLDFAST_INDEX
                  step=$(cat "$file" 2>/dev/null || echo 0)
                  echo "starting at step $step${HOLDFAST_PREVIOUS_CAUSE:+, after $HOLDFAST_PREVIOUS_CAUSE}"

                  while [ "$step" -lt 20 ] && [ -z "$stopping" ]; do
                    sleep 0.5
                    step=$((step + 1))
                    # Now and then as well, since a lost node sends no signal.
                    if [ -n "$stopping" ] || [ $((step % 5)) = 0 ]; then
                      echo "$step" > "$file.$HOLDFAST_ATTEMPT" && mv "$file.$HOLDFAST_ATTEMPT" "$file"
                      echo "saved step $step"
                    fi
                  done
                  echo "stopping at step $step"
                  if [ "$step" -ge 20 ]; then echo holdfast:done > /dev/termination-log; fi
              volumeMounts:
                - { name: checkpoints, mountPath: /checkpoints }
          volumes:
            - name: checkpoints
              hostPath: { path: /checkpoints, type: DirectoryOrCreate }
