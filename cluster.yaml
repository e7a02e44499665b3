# A CPU head and up to eight GPU workers on AWS. Run `ray up cluster.yaml` from this folder, after
# setting the lines marked CHANGE. docs/clusters.md has the rest.
cluster_name: projbench
auth_mode: token
max_workers: 8
upscaling_speed: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false  # terminate them: a stopped node's disk is still billed
auth:
  ssh_user: ubuntu
docker:
  image: rayproject/ray:2.61.0-py314-cu129  # one image, so that Python and Ray match on all nodes
  container_name: ray
  run_options: ["--ulimit nofile=65536:65536"]

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # it holds the data and stores the results; no trial runs here
    node_config:
      InstanceType: m6i.2xlarge
      <<: &machine
        ImageId: ami-CHANGE  # a current Deep Learning Base AMI (Ubuntu), with driver 580 or later
        # Without a group of your own, Ray opens SSH to the whole internet. Allow SSH from your
        # address, and all traffic within the group.
        SecurityGroupIds: [sg-CHANGE]
        BlockDeviceMappings:
          - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 8, GPU: 1, "accelerator_type:L4": 1}
    node_config:
      InstanceType: g6.2xlarge
      <<: *machine

# Not the whole checkout: ray up hashes every file under a mount, even those that it leaves out.
file_mounts:
  ~/projbench/src: src
  ~/projbench/deploy: deploy
  ~/projbench/pyproject.toml: pyproject.toml
  ~/projbench/constraints.txt: constraints.txt
  ~/projbench/README.md: README.md
rsync_exclude: ["**/__pycache__", "**/*.egg-info"]

# The head gets the GPU libraries too, to check stored trials while no worker is up.
setup_commands:
  - bash ~/projbench/deploy/install.sh
head_setup_commands:
  - python -m pip install boto3
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    unset OMP_NUM_THREADS;
    ray start --head --port=6379 --object-manager-port=8076 --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - >-
    unset OMP_NUM_THREADS;
    ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
