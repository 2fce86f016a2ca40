// A WASI module: does what its first argument says.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int Copy(FILE* from, FILE* to) {
  if (from == NULL || to == NULL) return 1;
  for (int byte = 0; (byte = fgetc(from)) != EOF;) fputc(byte, to);
  return fclose(to) != 0;
}

int main(int count, char** words) {
  if (count != 3) return 2;
  if (strcmp(words[1], "read") == 0) return Copy(fopen(words[2], "r"), stdout);
  if (strcmp(words[1], "write") == 0) return Copy(stdin, fopen(words[2], "w"));
  if (strcmp(words[1], "env") == 0) return puts(getenv(words[2])) < 0;
  if (strcmp(words[1], "exit") == 0) return atoi(words[2]);
  for (volatile int forever = 1; forever;) {
  }
  return 0;
}
