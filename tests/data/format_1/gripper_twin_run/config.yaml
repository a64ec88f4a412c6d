format_version: 1
env: gripper-twin
env_options: []
max_episode_steps: 20
preset: fast
algorithm: sac
seed: 3
steps: 80
warmup_steps: 30
repetition: ier
rn: 2
selection: episode
spaced_every: 10000
spaced_memory: 500
initial_record: 0.0
learning_rate: 0.002
actor_rate: 0.35
gamma: 0.95
tau: 0.04
batch_size: 8
buffer_size: 1000
updates_per_step: 4
hidden_sizes:
- 8
- 8
actor_sizes:
- 8
action_repeat: 1
return_steps: 1
recency: 1.0
normalise: true
centre_values: false
layer_norm: true
pessimism: 0.5
averaged_policy: true
initial_temperature: 0.1
target_entropy: -1.5
lowest_log_std: -5.0
sac_actor_delay: 2
exploration_noise: 0.1
target_noise: 0.2
target_noise_limit: 0.5
actor_delay: 2
sil: false
sil_period: 64
sil_updates: 64
sil_weight: 0.1
sil_alpha: 0.7
sil_beta: 0.4
sil_buffer_size: 100000
eval_every: 40
eval_episodes: 1
checkpoint_every: 30
run_dir: /data/gripper_twin_run
resume: false
init_from: ''
device: cpu
threads: 1
step_timeout: 30.0
transport: direct
versions:
  ier: 0.1.0
  python: 3.14.8
  torch: 2.16.0
  numpy: 2.6.0
  gymnasium: 1.4.0
  mujoco: 4.2.0
  dm_control: 1.0.54
meaning:
  task: sweep
  servos:
    left_base:
      joint: left_base
      id: 1
      model: XL-320
      zero: 512
      limits:
      - -20.0
      - 15.0
      speed: 133.0
      torque: 0.2
      reversed: false
    right_base:
      joint: right_base
      id: 2
      model: XL-320
      zero: 512
      limits:
      - -20.0
      - 15.0
      speed: 133.0
      torque: 0.2
      reversed: true
    left_tip:
      joint: left_tip
      id: 3
      model: XL-320
      zero: 512
      limits:
      - 25.0
      - 55.0
      speed: 133.0
      torque: 0.2
      reversed: true
    right_tip:
      joint: right_tip
      id: 4
      model: XL-320
      zero: 512
      limits:
      - 25.0
      - 55.0
      speed: 133.0
      torque: 0.2
      reversed: false
  markers:
    size: 18.0
    base_ids:
    - 1
    - 2
    finger_ids:
    - 3
    - 4
    - 5
    - 6
    cube_ids:
    - 7
    - 8
    - 9
    - 10
    - 11
    - 12
    cube_size: 50.0
  calibration:
    matrix:
    - 620.0
    - 0.0
    - 321.5
    - 0.0
    - 620.0
    - 237.0
    - 0.0
    - 0.0
    - 1.0
    distortion:
    - 0.06
    - -0.12
    - 0.001
    - -0.001
    - 0.0
  fingers:
    spacing: 64.0
    proximal: 64.0
    distal: 35.0
    tip_radius: 8.0
  period: 0.25
  grip:
    lowest: 130.0
    gap: 6.0
    slip: 3.0
    regrip: 10.0
  reward:
    hold: 0.5
    per_mm: 0.25
    band: 2.0
    goal_x:
    - -15.0
    - 15.0
    goal_y:
    - 91.0
    - 96.0
    goal_radius: 4.0
    at_goal: 2.0
  observation_size: 16
  action_low:
  - -1.0
  - -1.0
  - -1.0
  - -1.0
  action_high:
  - 1.0
  - 1.0
  - 1.0
  - 1.0
