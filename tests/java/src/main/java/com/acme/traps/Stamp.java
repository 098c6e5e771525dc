package com.acme.traps;

import java.io.Serializable;
import java.util.List;

/** Twenty classes: Hessian's short object tag reaches only the first sixteen. */
public abstract class Stamp implements Serializable {
    private static final long serialVersionUID = 1;

    public String owner;

    public static List<Stamp> oneOfEach(String owner) {
        List<Stamp> stamps = List.of(
                new A(), new B(), new C(), new D(), new E(), new F(), new G(), new H(), new I(), new J(),
                new K(), new L(), new M(), new N(), new O(), new P(), new Q(), new R(), new S(), new T());
        stamps.forEach(stamp -> stamp.owner = owner);
        return stamps;
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Stamp that && getClass() == that.getClass() && owner.equals(that.owner);
    }

    @Override
    public int hashCode() {
        return owner.hashCode();
    }

    public static class A extends Stamp { private static final long serialVersionUID = 1; }
    public static class B extends Stamp { private static final long serialVersionUID = 1; }
    public static class C extends Stamp { private static final long serialVersionUID = 1; }
    public static class D extends Stamp { private static final long serialVersionUID = 1; }
    public static class E extends Stamp { private static final long serialVersionUID = 1; }
    public static class F extends Stamp { private static final long serialVersionUID = 1; }
    public static class G extends Stamp { private static final long serialVersionUID = 1; }
    public static class H extends Stamp { private static final long serialVersionUID = 1; }
    public static class I extends Stamp { private static final long serialVersionUID = 1; }
    public static class J extends Stamp { private static final long serialVersionUID = 1; }
    public static class K extends Stamp { private static final long serialVersionUID = 1; }
    public static class L extends Stamp { private static final long serialVersionUID = 1; }
    public static class M extends Stamp { private static final long serialVersionUID = 1; }
    public static class N extends Stamp { private static final long serialVersionUID = 1; }
    public static class O extends Stamp { private static final long serialVersionUID = 1; }
    public static class P extends Stamp { private static final long serialVersionUID = 1; }
    public static class Q extends Stamp { private static final long serialVersionUID = 1; }
    public static class R extends Stamp { private static final long serialVersionUID = 1; }
    public static class S extends Stamp { private static final long serialVersionUID = 1; }
    public static class T extends Stamp { private static final long serialVersionUID = 1; }
}
