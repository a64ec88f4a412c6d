# The paper's gripper study: six methods, five seeds, 20,000 steps. For a real rig, add rig:=FILE.
env: gripper-twin
algorithm: [sac, td3]
methods:
  - {repetition: none}
  - {repetition: none, sil: true}
  - {repetition: ier}
seed: [100, 101, 102, 103, 104]
