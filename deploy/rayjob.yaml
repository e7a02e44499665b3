# kubectl apply -f deploy/rayjob.yaml, with the KubeRay operator installed.
# Build the image from deploy/Dockerfile, and make the volume claim first.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: projbench
spec:
  entrypoint: projbench run scaling --device cuda --out /results/scaling
  shutdownAfterJobFinishes: true
  backoffLimit: 2  # a lost head starts again, and resumes from the volume
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {idleTimeoutSeconds: 300}
    headGroupSpec:
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        spec:
          securityContext: {fsGroup: 100}  # the image's user is not root, and writes to the volume
          containers:
            - name: head
              image: &image CHANGE/projbench:0.4.0
              resources:
                limits: {cpu: 4, memory: 32Gi}
              volumeMounts:
                - {name: results, mountPath: /results}
          volumes:
            - name: results
              persistentVolumeClaim: {claimName: projbench-results}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: *image
                resources:
                  limits: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 1}
