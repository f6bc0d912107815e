// Sums a long array over all ranks, and checks each sum.
#include <mpi.h>
#include <stdio.h>

enum { kCount = 100000 };
static int values[kCount];

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  for (int at = 0; at < kCount; ++at) values[at] = at * (rank + 1);
  MPI_Allreduce(MPI_IN_PLACE, values, kCount, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  for (int at = 0; at < kCount; ++at) {
    if (values[at] != at * ranks * (ranks + 1) / 2) MPI_Abort(MPI_COMM_WORLD, 1);
  }
  printf("rank %d has all sums right\n", rank);
  return MPI_Finalize();
}
