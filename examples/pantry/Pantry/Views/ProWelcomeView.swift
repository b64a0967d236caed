import SwiftUI

struct ProWelcomeView: View {
    var body: some View {
        VStack(spacing: 16) {
            Image(systemName: "checkmark").font(.system(size: 52))
            welcomeHeading
        }
    }

    private var welcomeHeading: some View {
        Text("Welcome to Pro").font(.title.bold())
    }
}
