#include <math.h>
#include <stdio.h>

#include "geometry.h"

static Point circle(double t) { return (Point){cos(2 * M_PI * t), sin(2 * M_PI * t)}; }

int main(void) {
    Point middle = midpoint((Point){1, 2}, (Point){4, 8});
    printf("midpoint: (%g, %g)\n", middle.x, middle.y);
    printf("circumference: %.4f\n", arc_length(circle, 1000));
    return 0;
}
