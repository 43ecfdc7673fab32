R"C(#ifndef XYZ_INCLUDED
#define XYZ_INCLUDED

#ifdef __cplusplus
extern "C" {
#endif

/* Values are in the data's own units, and matrices are row-major. Where the processor has only single precision,
   define XYZ_REAL as float, for the source and for all that includes this header. */
#ifndef XYZ_REAL
#define XYZ_REAL double
#endif
typedef XYZ_REAL xyz_real;
)C"
