/* Adds up the ranks' numbers, step by step. Rank 0 saves after each step, and a new attempt carries on from there. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STEPS = 20, TROUBLE_AT = 10, GREED = 200 << 20 };

/* Takes the file to save to, and the trouble that the last rank has halfway: none, hang or greed. */
int main(int argc, char **argv) {
  int rank, size, saved[2] = {0, 0};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  FILE *file = rank == 0 ? fopen(argv[1], "r") : NULL;
  if (file && fscanf(file, "%d %d", &saved[0], &saved[1]) != 2) MPI_Abort(MPI_COMM_WORLD, 2);
  MPI_Bcast(saved, 2, MPI_INT, 0, MPI_COMM_WORLD);

  char host[256];
  gethostname(host, sizeof host);
  printf("rank %d of %d on %s from step %d\n", rank, size, host, saved[0]);
  fflush(stdout);
  for (int step = saved[0], total = saved[1]; step < STEPS; step++) {
    if (step == TROUBLE_AT && strcmp(argv[2], "hang") == 0 && saved[0] == 0) pause();
    if (step == TROUBLE_AT && strcmp(argv[2], "greed") == 0 && rank == size - 1) {
      memset(malloc(GREED), 1, GREED);
      sleep(2);
    }
    int own = rank + 1, sum;
    MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    total += sum;
    if (rank > 0) continue;
    file = fopen(argv[1], "w");
    fprintf(file, "%d %d\n", step + 1, total);
    fclose(file);
  }
  return MPI_Finalize();
}
