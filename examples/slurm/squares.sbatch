#!/bin/bash
#SBATCH --job-name=squares
#SBATCH --array=1-9:4%2
#SBATCH --cpus-per-task=1 --mem=100M
#SBATCH --time=5:00
#SBATCH --output=logs/%x-%a.out

echo "$SLURM_ARRAY_TASK_ID squared is $((SLURM_ARRAY_TASK_ID ** 2))"
