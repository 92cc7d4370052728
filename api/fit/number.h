/* Numbers for files, which have a decimal point whatever the program's locale. */
#ifndef WEIR_API_FIT_NUMBER_H
#define WEIR_API_FIT_NUMBER_H

typedef struct number_text {
    char text[48];
} number_text;

/* With so many significant digits, or with 0 as many as tell it from every other double. */
number_text number_format(double value, int digits);

#endif
