THORIN ?= thorin-py
LDLIBS = -lm

main: main.o geometry.o
main.o: geometry.h

# Each depfile names the imported files, so a change to vectors.thorin rebuilds both outputs.
%.o: %.thorin
	$(THORIN) compile $< -o $@ --depfile $@.d

%.h: %.thorin
	$(THORIN) compile $< -o $@ --depfile $@.d

-include $(wildcard *.d)

.PHONY: clean
clean:
	$(RM) main *.o *.d geometry.h
