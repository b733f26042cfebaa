#!/usr/bin/env bash
# A hundred million realisations on 16 GPUs. If the job runs out of time or is pre-empted, submit it
# again and it goes on from its checkpoint.
#SBATCH --job-name=plume
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=01:00:00
#SBATCH --requeue

srun --mpi=pmix --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  plume solve lorenz.toml -n 1e8 --device cuda --resume -o lorenz.csv
