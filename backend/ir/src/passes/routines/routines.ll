; Routines that stand in for the instructions and intrinsics of the same names. Each is copied for the
; types at which it is used, lane by lane, and inlined. `text.rs` says what each `$word` stands for.
; A cast between integers or between floats extends, truncates or does nothing, as the types need.

; Blocks of memory, 16 bytes at a time and then byte by byte.

@llvm.memcpy(%to, %from, %length, %volatile) {
start:
  %end = zext $2 %length to $index
  %bulk = and $index %end, -16
  %has.bulk = icmp ne $index %bulk, 0
  br i1 %has.bulk, label %chunks, label %rest
chunks:
  %i = phi $index [ 0, %start ], [ %next.i, %chunks ]
  %from.i = getelementptr i8, $1 %from, $index %i
  %to.i = getelementptr i8, $0 %to, $index %i
  %chunk = load $volatile <4 x i32>, $1 %from.i, align $align1
  store $volatile <4 x i32> %chunk, $0 %to.i, align $align0
  %next.i = add $index %i, 16
  %more.i = icmp ne $index %next.i, %bulk
  br i1 %more.i, label %chunks, label %rest
rest:
  %has.rest = icmp ne $index %bulk, %end
  br i1 %has.rest, label %bytes, label %done
bytes:
  %j = phi $index [ %bulk, %rest ], [ %next.j, %bytes ]
  %from.j = getelementptr i8, $1 %from, $index %j
  %to.j = getelementptr i8, $0 %to, $index %j
  %byte = load $volatile i8, $1 %from.j
  store $volatile i8 %byte, $0 %to.j
  %next.j = add $index %j, 1
  %more.j = icmp ne $index %next.j, %end
  br i1 %more.j, label %bytes, label %done
done:
  ret void
}

; The routine above is safe for a move downward. This one mirrors it for a move upward.
@llvm.memmove(%to, %from, %length, %volatile) {
  %flat.to = addrspacecast $0 %to to ptr
  %flat.from = addrspacecast $1 %from to ptr
  %is.down = icmp ult ptr %flat.to, %flat.from
  br i1 %is.down, label %down, label %start
down:
  call void @llvm.memcpy($0 align $align0 %to, $1 align $align1 %from, $2 %length, i1 $isvolatile)
  ret void
start:
  %end = zext $2 %length to $index
  %bulk = and $index %end, -16
  %has.rest = icmp ne $index %bulk, %end
  br i1 %has.rest, label %bytes, label %rest
bytes:
  %last.j = phi $index [ %end, %start ], [ %j, %bytes ]
  %j = sub $index %last.j, 1
  %from.j = getelementptr i8, $1 %from, $index %j
  %to.j = getelementptr i8, $0 %to, $index %j
  %byte = load $volatile i8, $1 %from.j
  store $volatile i8 %byte, $0 %to.j
  %more.j = icmp ne $index %j, %bulk
  br i1 %more.j, label %bytes, label %rest
rest:
  %has.bulk = icmp ne $index %bulk, 0
  br i1 %has.bulk, label %chunks, label %done
chunks:
  %last.i = phi $index [ %bulk, %rest ], [ %i, %chunks ]
  %i = sub $index %last.i, 16
  %from.i = getelementptr i8, $1 %from, $index %i
  %to.i = getelementptr i8, $0 %to, $index %i
  %chunk = load $volatile <4 x i32>, $1 %from.i, align $align1
  store $volatile <4 x i32> %chunk, $0 %to.i, align $align0
  %more.i = icmp ne $index %i, 0
  br i1 %more.i, label %chunks, label %done
done:
  ret void
}

@llvm.memset(%to, %byte, %length, %volatile) {
start:
  %wide = zext i8 %byte to i32
  %dword = mul i32 %wide, 16843009
  %first = insertelement <4 x i32> poison, i32 %dword, i32 0
  %chunk = shufflevector <4 x i32> %first, <4 x i32> poison, <4 x i32> zeroinitializer
  %end = zext $2 %length to $index
  %bulk = and $index %end, -16
  %has.bulk = icmp ne $index %bulk, 0
  br i1 %has.bulk, label %chunks, label %rest
chunks:
  %i = phi $index [ 0, %start ], [ %next.i, %chunks ]
  %to.i = getelementptr i8, $0 %to, $index %i
  store $volatile <4 x i32> %chunk, $0 %to.i, align $align0
  %next.i = add $index %i, 16
  %more.i = icmp ne $index %next.i, %bulk
  br i1 %more.i, label %chunks, label %rest
rest:
  %has.rest = icmp ne $index %bulk, %end
  br i1 %has.rest, label %bytes, label %done
bytes:
  %j = phi $index [ %bulk, %rest ], [ %next.j, %bytes ]
  %to.j = getelementptr i8, $0 %to, $index %j
  store $volatile i8 %byte, $0 %to.j
  %next.j = add $index %j, 1
  %more.j = icmp ne $index %next.j, %end
  br i1 %more.j, label %bytes, label %done
done:
  ret void
}

; One lane of a masked access.

@llvm.masked.gather(%from, %enabled, %otherwise) {
  br i1 %enabled, label %on, label %off
on:
  %value = load $R, $0 %from, align $align0
  ret $R %value
off:
  ret $R %otherwise
}

@llvm.masked.scatter(%value, %to, %enabled) {
  br i1 %enabled, label %on, label %off
on:
  store $0 %value, $1 %to, align $align1
  br label %off
off:
  ret void
}

@llvm.masked.load(%first, %enabled, %otherwise) {
  %from = getelementptr $R, $0 %first, i32 $lane
  %value = call $R @llvm.masked.gather($0 align $align0 %from, i1 %enabled, $R %otherwise)
  ret $R %value
}

@llvm.masked.store(%value, %first, %enabled) {
  %to = getelementptr $0, $1 %first, i32 $lane
  call void @llvm.masked.scatter($0 %value, $1 align $align1 %to, i1 %enabled)
  ret void
}

; Division of integers of over 64 bits: one bit of the quotient on each trip.

@udiv(%a, %b) {
start:
  %a.zeros = call $R @llvm.ctlz($R %a, i1 false)
  %b.zeros = call $R @llvm.ctlz($R %b, i1 false)
  %a.count = trunc $R %a.zeros to i32
  %b.count = trunc $R %b.zeros to i32
  %places = call i32 @llvm.usub.sat(i32 %b.count, i32 %a.count)
  %amount = zext i32 %places to $R
  %aligned = shl $R %b, %amount
  br label %step
step:
  %left = phi i32 [ %places, %start ], [ %next.left, %step ]
  %rest = phi $R [ %a, %start ], [ %next.rest, %step ]
  %divisor = phi $R [ %aligned, %start ], [ %next.divisor, %step ]
  %so.far = phi $R [ 0, %start ], [ %quotient, %step ]
  %fits = icmp uge $R %rest, %divisor
  %less = sub $R %rest, %divisor
  %next.rest = select i1 %fits, $R %less, $R %rest
  %next.divisor = lshr $R %divisor, 1
  %bit = zext i1 %fits to $R
  %doubled = shl $R %so.far, 1
  %quotient = or $R %doubled, %bit
  %next.left = sub i32 %left, 1
  %more = icmp ne i32 %left, 0
  br i1 %more, label %step, label %done
done:
  ret $R %quotient
}

@sdiv(%a, %b) {
  %a.size = call $R @llvm.abs($R %a, i1 false)
  %b.size = call $R @llvm.abs($R %b, i1 false)
  %size = udiv $R %a.size, %b.size
  %signs = xor $R %a, %b
  %is.negative = icmp slt $R %signs, 0
  %negated = sub $R 0, %size
  %quotient = select i1 %is.negative, $R %negated, $R %size
  ret $R %quotient
}

@urem(%a, %b) {
  %quotient = udiv $R %a, %b
  %whole = mul $R %quotient, %b
  %rest = sub $R %a, %whole
  ret $R %rest
}

@srem(%a, %b) {
  %quotient = sdiv $R %a, %b
  %whole = mul $R %quotient, %b
  %rest = sub $R %a, %whole
  ret $R %rest
}

; Conversions that no operation covers.

; Converts the top bits, with a last one that says whether any were left out.
@uitofp(%a) {
  %zeros = call $0 @llvm.ctlz($0 %a, i1 false)
  %room = sub $0 $bits0, $keptbits
  %dropped = call $0 @llvm.usub.sat($0 %room, $0 %zeros)
  %top = lshr $0 %a, %dropped
  %back = shl $0 %top, %dropped
  %is.inexact = icmp ne $0 %back, %a
  %last = zext i1 %is.inexact to i$keptbits
  %kept = trunc $0 %top to i$keptbits
  %odd = or i$keptbits %kept, %last
  %float = uitofp i$keptbits %odd to $R
  %exponent = trunc $0 %dropped to i32
  %scaled = call $R @llvm.ldexp($R %float, i32 %exponent)
  ret $R %scaled
}

@sitofp(%a) {
  %size = call $0 @llvm.abs($0 %a, i1 false)
  %float = uitofp $0 %size to $R
  %negated = fneg $R %float
  %is.negative = icmp slt $0 %a, 0
  %signed = select i1 %is.negative, $R %negated, $R %float
  ret $R %signed
}

@fptoui(%a) {
  %wide = fpext $0 %a to double
  %scaled = call double @llvm.ldexp(double %wide, i32 -64)
  %upper = call double @llvm.trunc(double %scaled)
  %lower = call double @llvm.fma(double %upper, double -0x1p64, double %wide)
  %high = fptoui double %upper to i64
  %low = fptoui double %lower to i64
  %wide.high = zext i64 %high to $R
  %wide.low = zext i64 %low to $R
  %raised = shl $R %wide.high, 64
  %whole = or $R %raised, %wide.low
  ret $R %whole
}

@fptosi(%a) {
  %positive = call $0 @llvm.fabs($0 %a)
  %size = fptoui $0 %positive to $R
  %negated = sub $R 0, %size
  %is.negative = fcmp olt $0 %a, 0.0
  %signed = select i1 %is.negative, $R %negated, $R %size
  ret $R %signed
}

@llvm.fptoui.sat(%a) {
  %limit = call $0 @llvm.ldexp($0 1.0, i32 $bitsR)
  %is.high = fcmp oge $0 %a, %limit
  %is.low = fcmp ult $0 %a, 0.0
  %whole = fptoui $0 %a to $R
  %capped = select i1 %is.high, $R -1, $R %whole
  %result = select i1 %is.low, $R 0, $R %capped
  ret $R %result
}

@llvm.fptosi.sat(%a) {
  %limit = call $0 @llvm.ldexp($0 0.5, i32 $bitsR)
  %size = call $0 @llvm.fabs($0 %a)
  %is.inside = fcmp olt $0 %size, %limit
  %is.negative = fcmp olt $0 %a, 0.0
  %is.number = fcmp ord $0 %a, 0.0
  %highest = zext i128 $highestR to $R
  %flip = sext i1 %is.negative to $R
  %bound = xor $R %highest, %flip
  %whole = fptosi $0 %a to $R
  %outside = select i1 %is.number, $R %bound, $R 0
  %result = select i1 %is.inside, $R %whole, $R %outside
  ret $R %result
}

@llvm.lround @llvm.llround(%a) {
  %rounded = call $0 @llvm.round($0 %a)
  %whole = fptosi $0 %rounded to $R
  ret $R %whole
}

@llvm.lrint @llvm.llrint(%a) {
  %rounded = call $0 @llvm.rint($0 %a)
  %whole = fptosi $0 %rounded to $R
  ret $R %whole
}

@llvm.convert.to.fp16(%a) {
  %half = fptrunc $0 %a to half
  %bits = bitcast half %half to $R
  ret $R %bits
}

@llvm.convert.from.fp16(%bits) {
  %half = bitcast $0 %bits to half
  %wide = fpext half %half to $R
  ret $R %wide
}

; Floats.

; Exact: divides the significands as integers, bringing down as many zeros at a time as 64 bits hold.
@frem(%a, %b) {
start:
  %a.size = call $R @llvm.fabs($R %a)
  %b.size = call $R @llvm.fabs($R %b)
  %is.finite = call i1 @llvm.is.fpclass($R %a, i32 504)
  %can.divide = fcmp ogt $R %b.size, 0.0
  %is.defined = and i1 %is.finite, %can.divide
  %is.larger = fcmp oge $R %a.size, %b.size
  %divides = and i1 %is.defined, %is.larger
  br i1 %divides, label %unpack, label %trivial
trivial:
  %unchanged = select i1 %is.defined, $R %a, $R +qnan
  ret $R %unchanged
unpack:
  %a.narrow = bitcast $R %a.size to i$bitsR
  %b.narrow = bitcast $R %b.size to i$bitsR
  %a.bits = zext i$bitsR %a.narrow to i64
  %b.bits = zext i$bitsR %b.narrow to i64
  %a.field = lshr i64 %a.bits, $fractionR
  %b.field = lshr i64 %b.bits, $fractionR
  %a.scale = call i64 @llvm.usub.sat(i64 %a.field, i64 1)
  %b.scale = call i64 @llvm.usub.sat(i64 %b.field, i64 1)
  %a.above = shl i64 %a.scale, $fractionR
  %b.above = shl i64 %b.scale, $fractionR
  %dividend = sub i64 %a.bits, %a.above
  %divisor = sub i64 %b.bits, %b.above
  %distance = sub i64 %a.scale, %b.scale
  %zeros = trunc i64 %distance to i32
  %most = sub i32 63, $fractionR
  br label %step
step:
  %left = phi i32 [ %zeros, %unpack ], [ %next.left, %step ]
  %so.far = phi i64 [ %dividend, %unpack ], [ %rest, %step ]
  %places = call i32 @llvm.umin(i32 %left, i32 %most)
  %amount = zext i32 %places to i64
  %raised = shl i64 %so.far, %amount
  %rest = urem i64 %raised, %divisor
  %next.left = sub i32 %left, %places
  %more = icmp ne i32 %next.left, 0
  br i1 %more, label %step, label %done
done:
  %digits = trunc i64 %rest to i$bitsR
  %whole = uitofp i$bitsR %digits to $R
  %scale = trunc i64 %b.scale to i32
  %exponent = add i32 %scale, $leastexponentR
  %size = call $R @llvm.ldexp($R %whole, i32 %exponent)
  %signed = call $R @llvm.copysign($R %size, $R %a)
  ret $R %signed
}

; Squares the base for each bit of the exponent.
@llvm.powi(%a, %n) {
start:
  %count = call $1 @llvm.abs($1 %n, i1 false)
  br label %step
step:
  %left = phi $1 [ %count, %start ], [ %next.left, %step ]
  %base = phi $R [ %a, %start ], [ %squared, %step ]
  %so.far = phi $R [ 1.0, %start ], [ %power, %step ]
  %is.odd = trunc $1 %left to i1
  %product = fmul $R %so.far, %base
  %power = select i1 %is.odd, $R %product, $R %so.far
  %squared = fmul $R %base, %base
  %next.left = lshr $1 %left, 1
  %more = icmp ne $1 %next.left, 0
  br i1 %more, label %step, label %done
done:
  %is.negative = icmp slt $1 %n, 0
  br i1 %is.negative, label %invert, label %keep
invert:
  %inverse = fdiv $R 1.0, %power
  ret $R %inverse
keep:
  ret $R %power
}

; Integers and pointers.

@llvm.smul.with.overflow(%a, %b) {
  %a.size = call $0 @llvm.abs($0 %a, i1 false)
  %b.size = call $0 @llvm.abs($0 %b, i1 false)
  %unsigned = call $R @llvm.umul.with.overflow($0 %a.size, $0 %b.size)
  %size = extractvalue $R %unsigned, 0
  %wrapped = extractvalue $R %unsigned, 1
  %signs = xor $0 %a, %b
  %is.negative = icmp slt $0 %signs, 0
  %negated = sub $0 0, %size
  %product = select i1 %is.negative, $0 %negated, $0 %size
  %looks.negative = icmp slt $0 %product, 0
  %is.nonzero = icmp ne $0 %product, 0
  %should.be.negative = and i1 %is.negative, %is.nonzero
  %has.wrong.sign = xor i1 %looks.negative, %should.be.negative
  %overflowed = or i1 %wrapped, %has.wrong.sign
  %first = insertvalue $R poison, $0 %product, 0
  %both = insertvalue $R %first, i1 %overflowed, 1
  ret $R %both
}

@llvm.ushl.sat(%a, %n) {
  %shifted = shl $R %a, %n
  %back = lshr $R %shifted, %n
  %fits = icmp eq $R %back, %a
  %result = select i1 %fits, $R %shifted, $R -1
  ret $R %result
}

@llvm.sshl.sat(%a, %n) {
  %shifted = shl $R %a, %n
  %back = ashr $R %shifted, %n
  %fits = icmp eq $R %back, %a
  %is.negative = icmp slt $R %a, 0
  %highest = zext i128 $highestR to $R
  %flip = sext i1 %is.negative to $R
  %bound = xor $R %highest, %flip
  %result = select i1 %fits, $R %shifted, $R %bound
  ret $R %result
}

@llvm.clmul(%a, %b) {
start:
  br label %step
step:
  %left = phi $R [ %b, %start ], [ %next.left, %step ]
  %term = phi $R [ %a, %start ], [ %next.term, %step ]
  %so.far = phi $R [ 0, %start ], [ %product, %step ]
  %is.odd = trunc $R %left to i1
  %sum = xor $R %so.far, %term
  %product = select i1 %is.odd, $R %sum, $R %so.far
  %next.term = add $R %term, %term
  %next.left = lshr $R %left, 1
  %more = icmp ugt $R %left, 1
  br i1 %more, label %step, label %done
done:
  ret $R %product
}

; An offset keeps the pointer's address space in sight.
@llvm.ptrmask(%pointer, %mask) {
  %address = ptrtoint $R %pointer to $1
  %masked = and $1 %address, %mask
  %change = sub $1 %masked, %address
  %moved = getelementptr i8, $R %pointer, $1 %change
  ret $R %moved
}

@llvm.get.active.lane.mask(%first, %end) {
  %left = call $0 @llvm.usub.sat($0 %end, $0 %first)
  %is.active = icmp ugt $0 %left, $lane
  ret i1 %is.active
}

; Fixed-point numbers, by way of twice their width. A quotient is rounded toward zero.

@llvm.smul.fix(%a, %b, %scale) {
  %wide.a = sext $R %a to $doubledR
  %wide.b = sext $R %b to $doubledR
  %places = zext i32 %scale to $doubledR
  %product = mul $doubledR %wide.a, %wide.b
  %wide = ashr $doubledR %product, %places
  %result = trunc $doubledR %wide to $R
  ret $R %result
}

@llvm.smul.fix.sat(%a, %b, %scale) {
  %wide.a = sext $R %a to $doubledR
  %wide.b = sext $R %b to $doubledR
  %places = zext i32 %scale to $doubledR
  %product = mul $doubledR %wide.a, %wide.b
  %wide = ashr $doubledR %product, %places
  %result = call $R @llvm.narrow.ssat($doubledR %wide)
  ret $R %result
}

@llvm.umul.fix(%a, %b, %scale) {
  %wide.a = zext $R %a to $doubledR
  %wide.b = zext $R %b to $doubledR
  %places = zext i32 %scale to $doubledR
  %product = mul $doubledR %wide.a, %wide.b
  %wide = lshr $doubledR %product, %places
  %result = trunc $doubledR %wide to $R
  ret $R %result
}

@llvm.umul.fix.sat(%a, %b, %scale) {
  %wide.a = zext $R %a to $doubledR
  %wide.b = zext $R %b to $doubledR
  %places = zext i32 %scale to $doubledR
  %product = mul $doubledR %wide.a, %wide.b
  %wide = lshr $doubledR %product, %places
  %result = call $R @llvm.narrow.usat($doubledR %wide)
  ret $R %result
}

@llvm.sdiv.fix(%a, %b, %scale) {
  %wide.a = sext $R %a to $doubledR
  %wide.b = sext $R %b to $doubledR
  %places = zext i32 %scale to $doubledR
  %raised = shl $doubledR %wide.a, %places
  %wide = sdiv $doubledR %raised, %wide.b
  %result = trunc $doubledR %wide to $R
  ret $R %result
}

@llvm.sdiv.fix.sat(%a, %b, %scale) {
  %wide.a = sext $R %a to $doubledR
  %wide.b = sext $R %b to $doubledR
  %places = zext i32 %scale to $doubledR
  %raised = shl $doubledR %wide.a, %places
  %wide = sdiv $doubledR %raised, %wide.b
  %result = call $R @llvm.narrow.ssat($doubledR %wide)
  ret $R %result
}

@llvm.udiv.fix(%a, %b, %scale) {
  %wide.a = zext $R %a to $doubledR
  %wide.b = zext $R %b to $doubledR
  %places = zext i32 %scale to $doubledR
  %raised = shl $doubledR %wide.a, %places
  %wide = udiv $doubledR %raised, %wide.b
  %result = trunc $doubledR %wide to $R
  ret $R %result
}

@llvm.udiv.fix.sat(%a, %b, %scale) {
  %wide.a = zext $R %a to $doubledR
  %wide.b = zext $R %b to $doubledR
  %places = zext i32 %scale to $doubledR
  %raised = shl $doubledR %wide.a, %places
  %wide = udiv $doubledR %raised, %wide.b
  %result = call $R @llvm.narrow.usat($doubledR %wide)
  ret $R %result
}

@llvm.narrow.ssat(%wide) {
  %highest = zext i128 $highestR to $0
  %lowest = xor $0 %highest, -1
  %capped = call $0 @llvm.smin($0 %wide, $0 %highest)
  %bounded = call $0 @llvm.smax($0 %capped, $0 %lowest)
  %result = trunc $0 %bounded to $R
  ret $R %result
}

@llvm.narrow.usat(%wide) {
  %highest = zext $R -1 to $0
  %capped = call $0 @llvm.umin($0 %wide, $0 %highest)
  %result = trunc $0 %capped to $R
  ret $R %result
}

; Questions that an optimiser answers if it can.

@llvm.is.constant(%value) {
  ret i1 false
}

@llvm.objectsize(%pointer, %wants.least, %null.is.unknown, %is.dynamic) {
  %unknown = select i1 %wants.least, $R 0, $R -1
  ret $R %unknown
}

@llvm.invariant.start(%size, %pointer) {
  ret $R poison
}

; Either may be null when it cannot be known.
@llvm.returnaddress @llvm.frameaddress(%depth) {
  ret $R null
}
