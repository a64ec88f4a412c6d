# docker compose -f docker/compose.yaml run --rm SERVICE name:=value ...
name: ier

x-build: &build
  context: ..
  dockerfile: docker/Dockerfile
  args: &user
    UID: ${IER_UID:-1000}
    GID: ${IER_GID:-1000}

x-service: &service
  image: ier:cpu
  build: *build
  pull_policy: never
  init: true
  # ROS tools on the host then see the graph, and namespaces are locked across containers.
  network_mode: host
  ipc: host
  stop_grace_period: 70s # To disable torque and save.
  environment: &environment
    ROS_DOMAIN_ID: ${ROS_DOMAIN_ID:-0}
    XDG_STATE_HOME: /data/runs/.state # An emergency stop outlasts the container.
  volumes:
    - &checkout ..:/data

services:
  sim:
    <<: *service
    entrypoint: [/ros_entrypoint.sh, /opt/ier/run, sim]

  gpu:
    <<: *service
    image: ier:gpu
    build:
      <<: *build
      args:
        <<: *user
        PIP_EXTRA_INDEX_URL: ""
    entrypoint: [/ros_entrypoint.sh, /opt/ier/run, sim, device:=cuda]
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}

  # Takes a whole command: `gripper rig:=FILE`, `rig check FILE`, `eval RUN`.
  gripper:
    <<: *service
    # A `devices` entry would not outlive a replug, which recovery counts on.
    volumes: [*checkout, "/dev:/dev"]
    device_cgroup_rules:
      - c 188:* rw # ttyUSB
      - c 166:* rw # ttyACM
      - c 81:* rw # video

  # Takes `rqt --standalone ier_rqt`, or `rviz2 -d config/gripper.rviz`.
  gui:
    <<: *service
    entrypoint: [bash, -c, 'source /opt/ier/install/setup.bash && exec "$$@"', gui]
    command: [rqt, --standalone, ier_rqt]
    environment:
      <<: *environment
      DISPLAY: ${DISPLAY:-:0}
      XAUTHORITY: /tmp/.Xauthority
      ROS_AUTOMATIC_DISCOVERY_RANGE: LOCALHOST
    volumes:
      - *checkout
      - /tmp/.X11-unix:/tmp/.X11-unix:ro
      - type: bind
        source: ${XAUTHORITY:-~/.Xauthority}
        target: /tmp/.Xauthority
        read_only: true

  test:
    image: ier:cpu
    build: *build
    pull_policy: never
    init: true
    shm_size: 1gb
    entrypoint: [/ros_entrypoint.sh, /opt/ier/run, test]
