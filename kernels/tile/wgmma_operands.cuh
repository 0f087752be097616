// PTX wants each of wgmma's accumulators spelled out: KB_NAMES_N in the text, and KB_ACCS_N among the
// operands, for an MMA N columns wide. Whoever uses them defines KB_ACC(i).
#pragma once

#define KB_NAMES_8 "%3, %4, %5, %6"
#define KB_NAMES_16 KB_NAMES_8 ", %7, %8, %9, %10"
#define KB_NAMES_24 KB_NAMES_16 ", %11, %12, %13, %14"
#define KB_NAMES_32 KB_NAMES_24 ", %15, %16, %17, %18"
#define KB_NAMES_40 KB_NAMES_32 ", %19, %20, %21, %22"
#define KB_NAMES_48 KB_NAMES_40 ", %23, %24, %25, %26"
#define KB_NAMES_56 KB_NAMES_48 ", %27, %28, %29, %30"
#define KB_NAMES_64 KB_NAMES_56 ", %31, %32, %33, %34"
#define KB_NAMES_72 KB_NAMES_64 ", %35, %36, %37, %38"
#define KB_NAMES_80 KB_NAMES_72 ", %39, %40, %41, %42"
#define KB_NAMES_88 KB_NAMES_80 ", %43, %44, %45, %46"
#define KB_NAMES_96 KB_NAMES_88 ", %47, %48, %49, %50"
#define KB_NAMES_104 KB_NAMES_96 ", %51, %52, %53, %54"
#define KB_NAMES_112 KB_NAMES_104 ", %55, %56, %57, %58"
#define KB_NAMES_120 KB_NAMES_112 ", %59, %60, %61, %62"
#define KB_NAMES_128 KB_NAMES_120 ", %63, %64, %65, %66"
#define KB_NAMES_136 KB_NAMES_128 ", %67, %68, %69, %70"
#define KB_NAMES_144 KB_NAMES_136 ", %71, %72, %73, %74"
#define KB_NAMES_152 KB_NAMES_144 ", %75, %76, %77, %78"
#define KB_NAMES_160 KB_NAMES_152 ", %79, %80, %81, %82"
#define KB_NAMES_168 KB_NAMES_160 ", %83, %84, %85, %86"
#define KB_NAMES_176 KB_NAMES_168 ", %87, %88, %89, %90"
#define KB_NAMES_184 KB_NAMES_176 ", %91, %92, %93, %94"
#define KB_NAMES_192 KB_NAMES_184 ", %95, %96, %97, %98"
#define KB_NAMES_200 KB_NAMES_192 ", %99, %100, %101, %102"
#define KB_NAMES_208 KB_NAMES_200 ", %103, %104, %105, %106"
#define KB_NAMES_216 KB_NAMES_208 ", %107, %108, %109, %110"
#define KB_NAMES_224 KB_NAMES_216 ", %111, %112, %113, %114"
#define KB_NAMES_232 KB_NAMES_224 ", %115, %116, %117, %118"
#define KB_NAMES_240 KB_NAMES_232 ", %119, %120, %121, %122"
#define KB_NAMES_248 KB_NAMES_240 ", %123, %124, %125, %126"
#define KB_NAMES_256 KB_NAMES_248 ", %127, %128, %129, %130"

#define KB_FOUR(i) KB_ACC(i), KB_ACC((i) + 1), KB_ACC((i) + 2), KB_ACC((i) + 3)
#define KB_ACCS_8 KB_FOUR(0)
#define KB_ACCS_16 KB_ACCS_8, KB_FOUR(4)
#define KB_ACCS_24 KB_ACCS_16, KB_FOUR(8)
#define KB_ACCS_32 KB_ACCS_24, KB_FOUR(12)
#define KB_ACCS_40 KB_ACCS_32, KB_FOUR(16)
#define KB_ACCS_48 KB_ACCS_40, KB_FOUR(20)
#define KB_ACCS_56 KB_ACCS_48, KB_FOUR(24)
#define KB_ACCS_64 KB_ACCS_56, KB_FOUR(28)
#define KB_ACCS_72 KB_ACCS_64, KB_FOUR(32)
#define KB_ACCS_80 KB_ACCS_72, KB_FOUR(36)
#define KB_ACCS_88 KB_ACCS_80, KB_FOUR(40)
#define KB_ACCS_96 KB_ACCS_88, KB_FOUR(44)
#define KB_ACCS_104 KB_ACCS_96, KB_FOUR(48)
#define KB_ACCS_112 KB_ACCS_104, KB_FOUR(52)
#define KB_ACCS_120 KB_ACCS_112, KB_FOUR(56)
#define KB_ACCS_128 KB_ACCS_120, KB_FOUR(60)
#define KB_ACCS_136 KB_ACCS_128, KB_FOUR(64)
#define KB_ACCS_144 KB_ACCS_136, KB_FOUR(68)
#define KB_ACCS_152 KB_ACCS_144, KB_FOUR(72)
#define KB_ACCS_160 KB_ACCS_152, KB_FOUR(76)
#define KB_ACCS_168 KB_ACCS_160, KB_FOUR(80)
#define KB_ACCS_176 KB_ACCS_168, KB_FOUR(84)
#define KB_ACCS_184 KB_ACCS_176, KB_FOUR(88)
#define KB_ACCS_192 KB_ACCS_184, KB_FOUR(92)
#define KB_ACCS_200 KB_ACCS_192, KB_FOUR(96)
#define KB_ACCS_208 KB_ACCS_200, KB_FOUR(100)
#define KB_ACCS_216 KB_ACCS_208, KB_FOUR(104)
#define KB_ACCS_224 KB_ACCS_216, KB_FOUR(108)
#define KB_ACCS_232 KB_ACCS_224, KB_FOUR(112)
#define KB_ACCS_240 KB_ACCS_232, KB_FOUR(116)
#define KB_ACCS_248 KB_ACCS_240, KB_FOUR(120)
#define KB_ACCS_256 KB_ACCS_248, KB_FOUR(124)
